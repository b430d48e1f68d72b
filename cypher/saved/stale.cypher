// The explanations made before the graph changed or their model was trained again, or by an older method than others.
WITH COLLECT { MATCH (x:MmxExplanation) RETURN max(x.method_version) }[0] AS latest,
  COLLECT { MATCH (g:MmxGraph) RETURN g {.fingerprint, .changed} }[0] AS graph
MATCH (model:MmxModel)
WITH latest, model, graph.changed OR model.graph <> graph.fingerprint AS changed, COLLECT {
  MATCH (newer:MmxModel {name: model.name})
  WHERE newer.created > model.created OR (model.created IS NULL AND newer.created IS NOT NULL)
  RETURN newer.id ORDER BY newer.created DESC
}[0] AS successor
MATCH (model)<-[:MMX_MODEL]-(x)
WHERE changed OR successor IS NOT NULL OR coalesce(x.method_version, 1) < latest
WITH x, model, changed, successor ORDER BY x.created, x.id LIMIT 100 /* $limit */
RETURN x.id AS id, x.name AS prediction, model.id AS model,
  coalesce(CASE WHEN changed THEN 'the graph has changed' END, 'trained again as ' + successor, 'older method') AS reason
