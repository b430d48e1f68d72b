// Returns all reviews.
MATCH (head)-[review:MMX_REVIEW]->(tail)
RETURN head.id AS head, tail.id AS tail, properties(review) AS properties
