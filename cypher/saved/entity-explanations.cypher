// The explanations of predictions about one entity, newest first.
// Give its id or name, or nothing for the head of the newest explanation.
WITH '' /* $entity */ AS requested
WITH CASE requested WHEN '' THEN COLLECT { MATCH (x:MmxExplanation) RETURN x.head ORDER BY x.created DESC LIMIT 1 }[0]
  ELSE requested END AS entity
MATCH (e:MmxEntity)
WHERE entity IN [e.id, e.name]
MATCH (e)<-[:MMX_HEAD|MMX_TAIL]-(x)
WITH DISTINCT x ORDER BY x.created DESC, x.id LIMIT 100 /* $limit */
RETURN x.id AS id, x.name AS prediction, x.model AS model, x.mode AS mode, x.rank AS rank,
  x.rank_without AS rank_without, x.structure_weight AS structure, x.text_weight AS text, x.image_weight AS image,
  EXISTS {
    MATCH (g:MmxGraph), (x)-[:MMX_MODEL]->(m) WHERE g.changed OR m.graph <> g.fingerprint
  } AS stale
