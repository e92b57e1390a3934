"""Inspecting and editing scans."""
