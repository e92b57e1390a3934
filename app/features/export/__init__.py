"""Exporting data, results, figures and reports."""
