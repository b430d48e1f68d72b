// Prepends $prefix to the property keys $keys on mmxgraph's nodes and on their outgoing MMX_ relationships.
// $node_ids: internal ids.
UNWIND $node_ids AS node_id
MATCH (node:MmxEntity|MmxRelation|MmxModel|MmxExplanation) WHERE id(node) = node_id
CALL (node) {
  UNWIND [key IN keys(node) WHERE key IN $keys] AS key
  SET node[$prefix + key] = node[key]
  REMOVE node[key]
}
CALL (node) {
  MATCH (node)-[r]->() WHERE type(r) STARTS WITH 'MMX_'
  UNWIND [key IN keys(r) WHERE key IN $keys] AS key
  SET r[$prefix + key] = r[key]
  REMOVE r[key]
}
