"""Undo, and edits of the selected item."""
