// Deletes facts. Neo4j reuses the id of a deleted relationship, so the endpoints must match too.
// $facts: maps whose `ids` are the internal ids of the relationship, its head and its tail.
UNWIND $facts AS fact
MATCH (head)-[r]->(tail) WHERE id(r) = fact.ids[0] AND id(head) = fact.ids[1] AND id(tail) = fact.ids[2]
DELETE r
