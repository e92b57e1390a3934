"""Opening landmark files, scans and tables."""
