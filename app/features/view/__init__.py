"""The View menu."""
