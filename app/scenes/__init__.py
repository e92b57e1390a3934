"""What the 3D view shows, as plain data."""
