"""Placing and marking landmarks, and editing their template."""
