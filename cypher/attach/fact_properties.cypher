// Returns property values of the user's relationships. Neo4j reuses element ids, so the nodes' keys must match too.
// $facts: maps of a position, a relation, and a head and a tail as source_nodes.cypher returns them.
// $keys: the property keys to read.
UNWIND $facts AS fact
MATCH (head) WHERE elementId(head) = fact.head.node AND head[fact.head.key] = fact.head.value
MATCH (tail) WHERE elementId(tail) = fact.tail.node AND tail[fact.tail.key] = fact.tail.value
MATCH (head)-[r]->(tail)
WHERE type(r) = fact.relation
RETURN fact.position AS position, [key IN $keys | r[key]] AS values
