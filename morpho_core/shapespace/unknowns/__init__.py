"""Classifying scans of unknown group against a reference collection."""
