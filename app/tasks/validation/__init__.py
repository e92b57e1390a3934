"""Tasks that measure the error of reconstruction methods."""
