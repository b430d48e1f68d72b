// Deletes the review of a triple.
// $head, $relation, $tail: ids.
MATCH (:MmxEntity {id: $head})-[review:MMX_REVIEW {relation: $relation}]->(:MmxEntity {id: $tail})
DELETE review
