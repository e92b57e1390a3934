"""The CT screen: from a volume to a scan."""
