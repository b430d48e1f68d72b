// Counts the explanations of each model.
MATCH (model:MmxModel)
RETURN model.id AS model_id, COUNT { (model)<-[:MMX_MODEL]-() } AS num_explanations
