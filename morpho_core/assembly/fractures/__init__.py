"""Placing pieces by the fit of their fracture faces."""
