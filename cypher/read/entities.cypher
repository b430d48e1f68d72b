// Returns entities in the order of $indices.
UNWIND $indices AS index
MATCH (entity:MmxEntity {row: index})
RETURN index, entity.id AS id, coalesce(entity.name, entity.id) AS name, entity.description AS description,
  coalesce(entity.types, []) AS types, coalesce(entity.images, []) AS images
