"""Drawing scenes and writing results to files, without Qt."""
