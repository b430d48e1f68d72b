// Returns one of mmxgraph's labels that a node has, if there is one.
MATCH (node:MmxEntity|MmxRelation|MmxGraph|MmxModel|MmxExplanation)
RETURN [label IN labels(node) WHERE label STARTS WITH 'Mmx'][0] AS label LIMIT 1
