// Returns the training facts of entities, in the columns of query_facts.cypher. A fact between two of them appears twice.
// $indices: entity indices.
UNWIND $indices AS index
MATCH (entity:MmxEntity {row: index})-[fact {split: 'train'}]-(neighbor:MmxEntity)
WITH fact.relation AS relation, startNode(fact) = entity AS is_outgoing, index, neighbor.row AS neighbor_index
RETURN relation, 'train' AS split,
  collect(CASE WHEN is_outgoing THEN index ELSE neighbor_index END) AS heads,
  collect(CASE WHEN is_outgoing THEN neighbor_index ELSE index END) AS tails
