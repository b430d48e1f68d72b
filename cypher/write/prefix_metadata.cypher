// Prepends $prefix to each property key of the metadata node.
MATCH (graph:MmxGraph)
UNWIND keys(graph) AS key
SET graph[$prefix + key] = graph[key]
REMOVE graph[key]
