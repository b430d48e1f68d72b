"""The Cypher queries, one per file, and the style and guide for Neo4j Browser."""
