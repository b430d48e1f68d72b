// Returns the outgoing relationships of the user's nodes as columns of internal ids, which are faster than element ids.
// $node_ids: internal ids of the heads.
UNWIND $node_ids AS node_id
MATCH (head) WHERE id(head) = node_id
MATCH (head)-[r]->(tail)
RETURN type(r) AS type, coalesce(r.negated IN [true, 'true', 'True', 'TRUE', 1], false) AS is_negated,
  collect(node_id) AS head_ids, collect(id(tail)) AS tail_ids
