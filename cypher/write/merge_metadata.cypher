// Creates or updates the metadata node, which marks the database as owned by a workspace.
// $properties: of the node; `id` is the workspace's.
MERGE (graph:MmxGraph {id: $properties.id})
SET graph += $properties
