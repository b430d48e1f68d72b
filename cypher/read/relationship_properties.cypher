// Returns the properties of facts other than relation and split, as columns, omitting the facts that have none.
// $relationship_ids: internal ids, from fact_records.cypher.
UNWIND $relationship_ids AS relationship_id
MATCH ()-[fact]->() WHERE id(fact) = relationship_id AND any(key IN keys(fact) WHERE NOT key IN ['relation', 'split'])
RETURN collect(relationship_id) AS relationship_ids, collect(fact {.*, relation: null, split: null}) AS properties
