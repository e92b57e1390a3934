"""Directories, the manual, downloads and the scheduler's address."""
