"""Cleaning, resampling and smoothing meshes."""
