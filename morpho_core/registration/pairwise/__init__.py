"""Poses, point matches and elastic maps between two sampled surfaces."""
