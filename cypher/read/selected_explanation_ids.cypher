// Returns the ids of the explanations that pass all filters, newest first. Null or an empty list disables a filter.
// $ids: explanation ids. $model: a name or an id. $entity, $relation: ids. $review: a status.
WITH COLLECT {
  MATCH (head)-[review:MMX_REVIEW {status: $review}]->(tail) RETURN [head.id, review.relation, tail.id]
} AS reviewed_triples
MATCH (explanation:MmxExplanation)-[:MMX_MODEL]->(model:MmxModel)
WHERE ($ids = [] OR explanation.id IN $ids)
  AND ($model IS NULL OR $model IN [model.name, model.id])
  AND ($entity IS NULL OR $entity IN [explanation.head, explanation.tail])
  AND ($relation IS NULL OR $relation = explanation.relation)
  AND ($review IS NULL OR [explanation.head, explanation.relation, explanation.tail] IN reviewed_triples)
WITH explanation ORDER BY explanation.created DESC, explanation.id
RETURN collect(explanation.id) AS ids
