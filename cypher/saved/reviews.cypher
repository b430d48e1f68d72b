// The predictions that analysts have accepted or rejected, newest first, with their explanations.
// Give accepted or rejected, or nothing for both; and words that the note must contain.
WITH '' /* $status */ AS status, '' /* $note */ AS note
MATCH (head)-[review:MMX_REVIEW]->(tail)
WHERE status IN ['', review.status] AND toLower(review.note) CONTAINS toLower(note)
WITH head, review, tail ORDER BY review.reviewed DESC LIMIT 100 /* $limit */
RETURN head.name AS head, review.relation AS relation, tail.name AS tail, review.status AS status, review.note AS note,
  review.reviewed AS reviewed, [(head)-[p:MMX_PREDICTED {relation: review.relation}]->(tail) | p.explanation] AS explanations
