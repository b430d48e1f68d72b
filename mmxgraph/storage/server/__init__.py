"""The Neo4j server that a workspace manages, and its Browser."""
