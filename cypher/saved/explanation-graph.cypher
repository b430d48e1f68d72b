// One explanation as paths, for Neo4j Browser to draw.
// Give its id, or nothing for the newest. With paths set to 1, the other facts of its paths are drawn too.
WITH '' /* $id */ AS id, 0 /* $paths */ AS paths
MATCH (x:MmxExplanation)
WHERE id IN ['', x.id]
WITH x, paths ORDER BY x.created DESC LIMIT 1
CALL (x, paths) {
  MATCH path = (a)-[r:MMX_PREDICTED|MMX_EVIDENCE|MMX_FAVOURING|MMX_ADDITION|MMX_ATTENTION {explanation: x.id}]->(b)
  RETURN path, CASE WHEN r:MMX_PREDICTED THEN 1 WHEN x.head IN [a.id, b.id] THEN 0 ELSE 2 END AS draw_order
  UNION
  MATCH path = (a)-[step:MMX_STEP {explanation: x.id}]->(b)
  WHERE paths > 0 AND NOT (a)-[:MMX_EVIDENCE {explanation: x.id, relation: step.relation}]->(b)
  WITH a, b, step.relation AS relation, collect(path)[0] AS path
  RETURN path, 3 AS draw_order
  UNION
  MATCH path = (x)-[:MMX_PHRASE|MMX_REGION|MMX_CARRIER|MMX_WINNER|MMX_GATE]->()
  RETURN path, 4 AS draw_order
}
// The Browser starts with the nodes on a circle, in this order, so few arrows cross.
RETURN path ORDER BY draw_order
