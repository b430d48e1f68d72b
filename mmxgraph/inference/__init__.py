"""Top-k prediction and entity search."""
