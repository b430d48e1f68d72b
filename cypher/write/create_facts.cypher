// Creates facts. One query plan serves all relationship types.
// $groups: maps of type, relation and split, with the columns heads and tails (entity indices) and properties (may be empty).
UNWIND $groups AS group
UNWIND range(0, size(group.heads) - 1) AS i
MATCH (head:MmxEntity {row: group.heads[i]})
MATCH (tail:MmxEntity {row: group.tails[i]})
CREATE (head)-[fact:$(group.type) {relation: group.relation, split: group.split}]->(tail)
SET fact += coalesce(group.properties[i], {})
