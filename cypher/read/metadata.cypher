// Returns the metadata node, which names the workspace that owns the database and describes its graph.
MATCH (graph:MmxGraph)
RETURN properties(graph) AS properties
