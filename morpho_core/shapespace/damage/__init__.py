"""Finding what a scan lacks, and what is not its own surface, against a collection."""
