"""The pdPeak posterior, its test, and the classical estimators."""
