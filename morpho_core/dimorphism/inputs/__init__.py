"""Sizes, groups, sexes and reference taxa, from a sample's cells."""
