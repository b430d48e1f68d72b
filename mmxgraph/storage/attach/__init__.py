"""Reading a graph that is already in the user's Neo4j database."""
