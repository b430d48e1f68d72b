// Returns the metadata node of the workspace that owns the user's database, if there is one.
MATCH (graph:MmxGraph)
RETURN properties(graph) AS properties
