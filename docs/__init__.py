"""The manual, installed as `morpho_manual` so that Help works offline."""
