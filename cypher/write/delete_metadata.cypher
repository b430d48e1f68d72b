// Deletes the metadata node, which ends the workspace's ownership of the database.
MATCH (graph:MmxGraph {id: $workspace_id})
DELETE graph
