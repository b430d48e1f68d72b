// Creates or updates model nodes.
// $models: the properties of each node.
UNWIND $models AS properties
MERGE (model:MmxModel {id: properties.id})
SET model += properties
