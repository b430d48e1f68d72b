// Returns the ids of all explanations.
MATCH (explanation:MmxExplanation)
RETURN collect(explanation.id) AS ids
