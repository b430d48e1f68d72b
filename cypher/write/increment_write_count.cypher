// Runs first in each write transaction of mmxgraph's, so that the number of the user's transactions can be derived.
MATCH (graph:MmxGraph) WHERE graph.format_version >= 3
SET graph.write_count = coalesce(graph.write_count, 0) + 1
