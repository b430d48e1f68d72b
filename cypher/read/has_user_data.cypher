// Returns whether the database has a review, or a node, label, property or relationship that mmxgraph did not write.
// $keys: the property keys that mmxgraph writes.
RETURN EXISTS { ()-[:MMX_REVIEW]->() } OR EXISTS {
  MATCH (node:!MmxGraph)
  WHERE NOT node:MmxEntity|MmxRelation|MmxModel|MmxExplanation
    OR size(labels(node)) > CASE WHEN node:MmxEntity THEN 2 + size(coalesce(node.types, [])) ELSE 1 END
    OR any(key IN keys(node) WHERE NOT key IN $keys)
} OR EXISTS {
  MATCH ()-[r]->() WHERE r.split IS NULL AND NOT type(r) STARTS WITH 'MMX_'
} AS has_user_data
