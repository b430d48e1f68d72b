// One prediction as each model explained it last, and the facts that all of these explanations cite.
// Give ids or names. Of the predictions that match, the newest is used.
WITH '' /* $head */ AS head, '' /* $relation */ AS relation, '' /* $tail */ AS tail
WITH head, tail,
  COLLECT { MATCH (r:MmxRelation) WHERE relation IN ['', r.id, r.name, replace(r.name, '_', ' ')] RETURN r.id } AS relations
MATCH (h)-[p:MMX_PREDICTED]->(t)
WHERE (head = '' OR head IN [h.id, h.name]) AND (tail = '' OR tail IN [t.id, t.name]) AND p.relation IN relations
MATCH (newest:MmxExplanation {id: p.explanation})
WITH h, t, newest ORDER BY newest.created DESC LIMIT 1
MATCH (h)<-[:MMX_HEAD]-(x {relation: newest.relation, tail: newest.tail, mode: newest.mode})-[:MMX_MODEL]->(model)
WHERE coalesce(x.side, 'tail') = coalesce(newest.side, 'tail')
WITH model, x ORDER BY x.created DESC
WITH model, collect(x)[0] AS x
WITH collect({model: model, x: x, facts: COLLECT {
  MATCH (a)-[e:MMX_EVIDENCE {explanation: x.id}]->(b)
  MATCH (r:MmxRelation {id: e.relation})
  RETURN a.name + ' → ' + r.name + ' → ' + b.name ORDER BY e.position
}}) AS entries
UNWIND entries AS entry
RETURN entry.x.id AS id, entry.x.name AS prediction, entry.model.id AS model, entry.x.rank AS rank,
  entry.x.probability AS probability, entry.x.structure_weight AS structure, entry.x.text_weight AS text,
  entry.x.image_weight AS image, entry.facts AS facts,
  [fact IN entry.facts WHERE all(other IN entries WHERE fact IN other.facts)] AS shared,
  EXISTS { MATCH (g:MmxGraph) WHERE g.changed OR entry.model.graph <> g.fingerprint } AS stale
ORDER BY model
