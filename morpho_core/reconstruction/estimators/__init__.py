"""The methods that estimate one specimen's missing landmarks."""
