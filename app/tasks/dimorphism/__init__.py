"""Tasks that estimate and test sexual dimorphism."""
