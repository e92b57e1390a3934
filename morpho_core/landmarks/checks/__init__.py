"""Finding and repairing digitising errors."""
