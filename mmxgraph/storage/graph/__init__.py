"""Reading, writing and comparing the graph in Neo4j."""
