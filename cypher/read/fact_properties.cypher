// Returns the properties of facts other than relation and split.
// $facts: maps of the ids of head, relation and tail, and a position that is returned with the properties.
UNWIND $facts AS fact
MATCH (head:MmxEntity {id: fact.head})
MATCH (tail:MmxEntity {id: fact.tail})
MATCH (head)-[r {relation: fact.relation}]->(tail)
WHERE r.split IS NOT NULL
RETURN fact.position AS position, r {.*, relation: null, split: null} AS properties
