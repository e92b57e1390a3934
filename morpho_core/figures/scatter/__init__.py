"""The one scatter plot of specimens, which every ordination and regression uses."""
