"""Readers of CT volumes. They read headers when a volume is opened, and slices on demand."""
