// Allows one metadata node per workspace.
CREATE CONSTRAINT mmx_graph_id IF NOT EXISTS FOR (graph:MmxGraph) REQUIRE graph.id IS UNIQUE
