// Deletes a batch of the outgoing relationships of mmxgraph's nodes.
MATCH (:MmxEntity|MmxExplanation)-[r]->()
WITH r LIMIT $batch_size
DELETE r
RETURN count(*) AS num_deleted
