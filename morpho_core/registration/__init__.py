"""Maps from one surface to another."""
