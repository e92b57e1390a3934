"""Tasks that process or measure each scan separately."""
