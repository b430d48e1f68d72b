// Counts the training facts of each entity as a head and as a tail, as columns, with one record per relation and side.
// $undirected: the relation ids in which both endpoints count as heads. $start, $stop: a half-open range of entity indices.
CALL () {
  MATCH (entity:MmxEntity)-[fact {split: 'train'}]->(:MmxEntity)
  USING INDEX entity:MmxEntity(row)
  WHERE $start <= entity.row < $stop
  RETURN fact.relation AS relation, false AS is_incoming, entity.row AS index, count(*) AS num_facts
  UNION ALL
  MATCH (head:MmxEntity)-[fact {split: 'train'}]->(entity:MmxEntity)
  USING INDEX entity:MmxEntity(row)
  WHERE $start <= entity.row < $stop AND (head <> entity OR NOT fact.relation IN $undirected)
  RETURN fact.relation AS relation, NOT fact.relation IN $undirected AS is_incoming, entity.row AS index,
    count(*) AS num_facts
}
WITH relation, is_incoming, index, sum(num_facts) AS num_facts
RETURN relation, is_incoming, collect(index) AS indices, collect(num_facts) AS counts
