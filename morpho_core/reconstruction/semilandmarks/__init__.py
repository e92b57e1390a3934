"""Adding evenly spaced semilandmarks to a scan, along a curve or over a patch."""
