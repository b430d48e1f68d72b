// Returns the properties of explanations and of their models, in the order of $ids.
UNWIND $ids AS id
MATCH (explanation:MmxExplanation {id: id})-[:MMX_MODEL]->(model:MmxModel)
RETURN properties(explanation) AS explanation, properties(model) AS model
