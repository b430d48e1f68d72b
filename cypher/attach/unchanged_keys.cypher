// Returns the ids of the proxy nodes whose source node still has the key value that it was attached with.
// $proxies: maps of the proxy's properties id, node, key and value.
UNWIND $proxies AS proxy
MATCH (node) WHERE elementId(node) = proxy.node AND node[proxy.key] = proxy.value
RETURN collect(proxy.id) AS ids
