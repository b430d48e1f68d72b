// Returns the explanations that have a label, property or relationship of the user's, with the names of these.
// $ids: the explanations to check. $keys: the property keys that mmxgraph writes.
MATCH (explanation:MmxExplanation) WHERE explanation.id IN $ids
WITH explanation,
  [(explanation)-[r]-() WHERE NOT type(r) STARTS WITH 'MMX_' | type(r)] AS relationship_types,
  [label IN labels(explanation) WHERE label <> 'MmxExplanation'] AS labels,
  [key IN keys(explanation) WHERE NOT key IN $keys] AS keys
WHERE relationship_types + labels + keys <> []
RETURN explanation.id AS id, relationship_types, labels, keys ORDER BY id
