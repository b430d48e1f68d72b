// Returns the entity indices of each type.
MATCH (entity:MmxEntity)
WHERE entity.row IS NOT NULL
UNWIND entity.types AS type
RETURN type, collect(entity.row) AS indices
