"""Explanations, reviews and model nodes in Neo4j."""
