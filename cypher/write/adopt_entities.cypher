// Adds mmxgraph's label to nodes that the user has created.
// $node_ids: internal ids.
UNWIND $node_ids AS node_id
MATCH (entity:Entity) WHERE id(entity) = node_id
SET entity:MmxEntity
