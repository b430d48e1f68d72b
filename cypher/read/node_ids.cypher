// Returns the internal ids of mmxgraph's nodes, except the metadata node.
MATCH (node:MmxEntity|MmxRelation|MmxModel|MmxExplanation)
RETURN collect(id(node)) AS node_ids
