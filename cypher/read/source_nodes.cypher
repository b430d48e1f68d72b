// Returns the element id, key property and key value of the user's node that each proxy node represents.
// $ids: entity ids.
MATCH (proxy:MmxEntity)
WHERE proxy.id IN $ids
RETURN proxy.id AS id, proxy {.node, .key, .value} AS source_node
