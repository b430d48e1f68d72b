// Returns embeddings as columns, omitting the entities that have none.
// $indices: entity indices. $key: the embedding's property key.
UNWIND $indices AS index
MATCH (entity:MmxEntity {row: index})
WITH index, entity[$key] AS vector
WHERE vector IS NOT NULL
RETURN collect(index) AS indices, collect(vector) AS vectors
