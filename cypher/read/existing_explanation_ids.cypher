// Returns the subset of $ids that are ids of stored explanations.
MATCH (explanation:MmxExplanation)
WHERE explanation.id IN $ids
RETURN collect(explanation.id) AS ids
