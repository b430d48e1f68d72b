// Returns the facts that answer queries, as columns of entity indices, with one record per relation and split.
// $anchors: maps of an entity's index and the relation ids in which it is the head (outgoing) or the tail (incoming).
// $splits: the splits to read.
UNWIND $anchors AS anchor
MATCH (entity:MmxEntity {row: anchor.index})-[fact]-(:MmxEntity)
WHERE fact.split IN $splits AND (
  (startNode(fact) = entity AND fact.relation IN anchor.outgoing)
  OR (endNode(fact) = entity AND fact.relation IN anchor.incoming)
)
WITH DISTINCT fact
RETURN fact.relation AS relation, fact.split AS split,
  collect(startNode(fact).row) AS heads, collect(endNode(fact).row) AS tails
