// The explained predictions that have one fact as evidence, the most dependent first.
// Give ids or names. An empty value matches any.
WITH '' /* $head */ AS head, '' /* $relation */ AS relation, '' /* $tail */ AS tail
WITH head, relation, tail,
  COLLECT { MATCH (r:MmxRelation) WHERE relation IN ['', r.id, r.name, replace(r.name, '_', ' ')] RETURN r.id } AS relations,
  COLLECT { MATCH (x:MmxExplanation {mode: 'why-not'}) RETURN x.id } AS why_not_ids
MATCH (h)-[e:MMX_EVIDENCE]->(t)
WHERE CASE
  WHEN head <> '' AND NOT head IN [h.id, h.name] THEN false
  WHEN tail <> '' AND NOT tail IN [t.id, t.name] THEN false
  WHEN relation <> '' AND NOT e.relation IN relations THEN false
  ELSE why_not_ids = [] OR NOT e.explanation IN why_not_ids
END
WITH h, e, t ORDER BY e.relevance DESC LIMIT 100 /* $limit */
MATCH (x:MmxExplanation {id: e.explanation})
RETURN x.id AS id, x.name AS prediction, x.model AS model,
  h.name + ' → ' + coalesce(e.caption, e.relation) + ' → ' + t.name AS fact, e.relevance AS relevance,
  x.rank AS rank, e.rank_without AS rank_without_it, e.rank_without > x.rank AS falls, EXISTS {
    MATCH (g:MmxGraph), (x)-[:MMX_MODEL]->(m) WHERE g.changed OR m.graph <> g.fingerprint
  } AS stale
ORDER BY relevance DESC, id
