// Returns the outgoing relationships of entities as columns of internal ids, which stay valid while indices change.
// $node_ids: internal ids of the heads.
UNWIND $node_ids AS node_id
MATCH (head) WHERE id(head) = node_id
MATCH (head)-[fact]->(tail) WHERE NOT type(fact) STARTS WITH 'MMX_'
RETURN type(fact) AS type, fact.relation AS relation, fact.split AS split,
  collect(node_id) AS head_ids, collect(id(tail)) AS tail_ids, collect(id(fact)) AS relationship_ids
