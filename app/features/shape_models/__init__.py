"""Opening shared shape models."""
