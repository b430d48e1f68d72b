"""Readers that turn data files into a `KnowledgeGraph`."""
