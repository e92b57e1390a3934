"""Tasks that complete a specimen and place it in a shape space."""
