// Sets properties of facts, and keeps their other properties. A null value removes its property.
// $facts: maps of properties, and of ids as in delete_facts.cypher.
UNWIND $facts AS fact
MATCH (head)-[r]->(tail) WHERE id(r) = fact.ids[0] AND id(head) = fact.ids[1] AND id(tail) = fact.ids[2]
SET r += fact.properties
