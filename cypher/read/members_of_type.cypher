// Returns the sorted indices of the entities of one type.
// $type: its stored spelling.
MATCH (entity:MmxEntity)
WHERE $type IN entity.types AND entity.row IS NOT NULL
WITH entity ORDER BY entity.row
RETURN collect(entity.row) AS indices
