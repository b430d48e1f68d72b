// Stores embeddings as 32-bit floats.
// $indices, $vectors: columns of entity indices and embeddings. $key: the embedding's property key.
UNWIND range(0, size($indices) - 1) AS i
MATCH (entity:MmxEntity {row: $indices[i]})
CALL db.create.setNodeVectorProperty(entity, $key, $vectors[i])
