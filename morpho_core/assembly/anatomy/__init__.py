"""Placing pieces that need not touch, against a reference."""
