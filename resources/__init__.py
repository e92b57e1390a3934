"""Icons, styles and landmark templates."""
