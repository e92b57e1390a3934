"""Widgets that panels and features share."""
