"""The layout of plates, and the embedding of finished figures in them."""
