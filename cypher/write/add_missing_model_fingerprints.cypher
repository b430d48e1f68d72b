// Records the graph's fingerprint on the model nodes of earlier releases, which stored none. Runs before the graph changes.
// $fingerprint: of the stored graph.
MATCH (model:MmxModel)
WHERE model.graph IS NULL
SET model.graph = $fingerprint
