// Returns a checksum of one modality's embeddings. The server computes it, so no vector is transferred.
// $key: the embedding's property key. $probe: a fixed vector of the same dimension.
MATCH (entity:MmxEntity)
WITH entity.row AS index, entity[$key] AS vector WHERE vector IS NOT NULL
WITH index, CASE WHEN size(vector) = size($probe) THEN vector.similarity.euclidean(vector, $probe) ELSE -1 END AS similarity
RETURN sum(toInteger(1e6 * similarity) * (index % 997 + 1)) AS checksum
