"""Sliding semilandmarks, and retrodeformation."""
