"""One mesh mapped onto every specimen, and the analyses that use it."""
