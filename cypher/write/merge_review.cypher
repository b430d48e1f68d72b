// Creates or updates the review of a triple, and returns it as reviews.cypher does.
// $head, $relation, $tail: ids. $properties: to set. $note: null keeps the stored note.
MATCH (head:MmxEntity {id: $head})
MATCH (tail:MmxEntity {id: $tail})
MERGE (head)-[review:MMX_REVIEW {relation: $relation}]->(tail)
SET review += $properties, review.note = coalesce($note, review.note, ''), review.reviewed = datetime()
RETURN head.id AS head, tail.id AS tail, properties(review) AS properties
