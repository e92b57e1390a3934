"""Digitising 2D landmarks on photographs."""
