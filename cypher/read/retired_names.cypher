// Returns [id, name] pairs of the entities and relations that have left the graph. Explanations may still refer to them.
RETURN COLLECT {
  MATCH (entity:MmxEntity) WHERE entity.row IS NULL AND entity.id IS NOT NULL
  RETURN [entity.id, coalesce(entity.name, entity.id)]
} AS entities, COLLECT {
  MATCH (relation:MmxRelation) WHERE relation.row IS NULL
  RETURN [relation.id, coalesce(relation.name, relation.id)]
} AS relations
