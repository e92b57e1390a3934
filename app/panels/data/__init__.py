"""The selected sample's specimens and landmarks, as editable tables."""
