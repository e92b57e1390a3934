"""Rigid poses of whole specimens, for display: anatomical axes and superimposition."""
