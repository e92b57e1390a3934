"""Tasks that align, map and compare surfaces."""
