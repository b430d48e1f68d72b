// The stored explanations, newest first.
MATCH (x:MmxExplanation)
WITH x ORDER BY x.created DESC, x.id LIMIT 25 /* $limit */
MATCH (head)<-[:MMX_HEAD]-(x)-[:MMX_TAIL]->(tail)
OPTIONAL MATCH (head)-[review:MMX_REVIEW {relation: x.relation}]->(tail)
RETURN x.id AS id, x.name AS prediction, x.model AS model, x.method AS method, x.mode AS mode,
  x.rank AS rank, x.rank_without AS rank_without, x.verified_rank AS verified_rank,
  x.structure_weight AS structure, x.text_weight AS text, x.image_weight AS image, review.status AS review,
  EXISTS {
    MATCH (g:MmxGraph), (x)-[:MMX_MODEL]->(m) WHERE g.changed OR m.graph <> g.fingerprint
  } AS stale
ORDER BY x.created DESC, id
