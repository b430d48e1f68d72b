// Returns the type of one relationship that touches a node of mmxgraph's and that mmxgraph did not write, if there is one.
// $has_facts: whether mmxgraph has copied facts between its entity nodes.
MATCH (node:MmxEntity|MmxRelation|MmxGraph|MmxModel|MmxExplanation)-[r]-(neighbor)
WHERE NOT type(r) STARTS WITH 'MMX_' AND NOT ($has_facts AND node:MmxEntity AND neighbor:MmxEntity AND r.split IS NOT NULL)
RETURN type(r) AS type LIMIT 1
