// Records for the saved queries whether the graph differs from its snapshot.
// $fingerprint: of the snapshot. $has_changes: whether the graph differs.
MATCH (graph:MmxGraph {fingerprint: $fingerprint})
SET graph.changed = $has_changes
