// Deletes the node of a model that has no explanations.
MATCH (model:MmxModel {id: $model_id})
DELETE model
