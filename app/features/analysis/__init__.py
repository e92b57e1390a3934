"""The Analyse menu."""
