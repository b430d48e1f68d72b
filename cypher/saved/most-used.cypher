// The facts that are evidence in the most explanations of the current graph.
// Give a model's name, or nothing for all.
WITH '' /* $model */ AS model
WITH COLLECT {
  MATCH (g:MmxGraph), (x:MmxExplanation)-[:MMX_MODEL]->(m)
  WHERE x.mode = 'why-not' OR NOT model IN ['', x.model] OR g.changed OR m.graph <> g.fingerprint
  RETURN x.id
} AS excluded_ids
MATCH (h)-[e:MMX_EVIDENCE]->(t)
WHERE NOT e.explanation IN excluded_ids
WITH h, e.relation AS relation, t, count(*) AS explanations, avg(e.relevance) AS mean_relevance
ORDER BY explanations DESC, mean_relevance DESC LIMIT 25 /* $limit */
RETURN h.name AS head, relation, t.name AS tail, explanations, mean_relevance
