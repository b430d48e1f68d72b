// The facts, phrases and regions of one explanation.
// Give its id, or nothing for the newest.
WITH '' /* $id */ AS id
MATCH (x:MmxExplanation)
WHERE id IN ['', x.id]
WITH x ORDER BY x.created DESC LIMIT 1
CALL (x) {
  MATCH (head)-[e:MMX_EVIDENCE|MMX_FAVOURING|MMX_ADDITION {explanation: x.id}]->(tail)
  MATCH (relation:MmxRelation {id: e.relation})
  RETURN {MMX_EVIDENCE: 'fact', MMX_FAVOURING: 'for the winner', MMX_ADDITION: 'missing fact'}[type(e)] AS kind,
    head.name + ' → ' + relation.name + ' → ' + tail.name AS evidence, e
  UNION ALL
  MATCH (x)-[e:MMX_PHRASE]->(entity)
  RETURN 'phrase' AS kind, entity.name + ': “' + e.text + '”' AS evidence, e
  UNION ALL
  MATCH (x)-[e:MMX_REGION]->(entity)
  RETURN 'region' AS kind,
    entity.name + ': ' + e.image + ' from ' + e.box[0] + ',' + e.box[1] + ' to ' + e.box[2] + ',' + e.box[3] AS evidence, e
}
RETURN x.name AS prediction, kind, evidence, e.relevance AS relevance, EXISTS {
    MATCH (g:MmxGraph), (x)-[:MMX_MODEL]->(m) WHERE g.changed OR m.graph <> g.fingerprint
  } AS stale
ORDER BY kind, e.position
