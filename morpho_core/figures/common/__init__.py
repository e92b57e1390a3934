"""Style, colours, labels and export, for all figures."""
