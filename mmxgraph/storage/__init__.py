"""All persistence: the Neo4j client and managed server, stored graphs and explanations, and model files."""
