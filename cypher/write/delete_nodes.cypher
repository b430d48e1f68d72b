// Deletes a batch of mmxgraph's nodes, except the metadata node.
MATCH (node:MmxEntity|MmxRelation|MmxModel|MmxExplanation)
WITH node LIMIT $batch_size
DETACH DELETE node
RETURN count(*) AS num_deleted
