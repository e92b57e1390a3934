"""Checking samples, and repairing what the checks find."""
