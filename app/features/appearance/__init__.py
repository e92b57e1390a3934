"""The Appearance panel of figures, group styles, and style files."""
