"""Repeated structures: the two sides of a body, and repeated measurements."""
