// Returns the sorted entity types, in the user's spelling.
MATCH (entity:MmxEntity)
WHERE entity.row IS NOT NULL
UNWIND entity.types AS type
WITH DISTINCT type ORDER BY type
RETURN collect(type) AS types
