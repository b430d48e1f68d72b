// Returns the id and name of every entity, as columns in index order.
MATCH (entity:MmxEntity)
WHERE entity.row IS NOT NULL AND entity.id IS NOT NULL
WITH entity ORDER BY entity.row
RETURN collect(entity.id) AS ids, collect(coalesce(toStringOrNull(entity.name), entity.id)) AS names
