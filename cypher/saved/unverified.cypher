// The explanations that no retraining has checked, the largest estimated rank drop first.
// Give a model's name, or nothing for all.
WITH '' /* $model */ AS model
MATCH (x:MmxExplanation)
WHERE x.verified IS NULL AND model IN ['', x.model]
WITH x ORDER BY x.rank_without - x.rank DESC, x.id LIMIT 100 /* $limit */
RETURN x.id AS id, x.name AS prediction, x.model AS model, x.rank AS rank, x.rank_without AS rank_without,
  EXISTS {
    MATCH (g:MmxGraph), (x)-[:MMX_MODEL]->(m) WHERE g.changed OR m.graph <> g.fingerprint
  } AS stale
