// Returns the evidence of explanations in its stored order, as maps of a relationship's type, endpoints and properties.
// $ids: explanation ids.
CALL () {
  MATCH (explanation:MmxExplanation)-[r:!MMX_HEAD&!MMX_TAIL&!MMX_MODEL]->(entity)
  WHERE explanation.id IN $ids
  RETURN r {.*, type: type(r), explanation: explanation.id, entity: entity.id} AS relationship
  UNION ALL
  MATCH (head)-[r:MMX_EVIDENCE|MMX_STEP|MMX_FAVOURING|MMX_ADDITION|MMX_ATTENTION]->(tail)
  WHERE r.explanation IN $ids
  RETURN r {.*, type: type(r), head: head.id, tail: tail.id} AS relationship
}
WITH relationship ORDER BY relationship.path, relationship.position
RETURN collect(relationship) AS relationships
