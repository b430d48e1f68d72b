"""The search for explaining phrases, by masking."""
