// Links proxy nodes to the user's nodes, or removes these links.
// $indices: entity indices. $link: whether to link.
UNWIND $indices AS index
MATCH (proxy:MmxEntity {row: index})
CALL (proxy) {
  MATCH (proxy)-[outdated:MMX_STANDS_FOR]->(node)
  WHERE NOT $link OR elementId(node) <> proxy.node
  DELETE outdated
}
WITH proxy WHERE $link
MATCH (node) WHERE elementId(node) = proxy.node
MERGE (proxy)-[:MMX_STANDS_FOR]->(node)
