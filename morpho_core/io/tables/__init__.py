"""Delimited text and spreadsheets, with landmarks or measurements."""
