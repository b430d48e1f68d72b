// The facts of one entity.
// Give its id or name, or nothing for the head of the newest explanation.
WITH '' /* $entity */ AS requested
WITH CASE requested WHEN '' THEN COLLECT { MATCH (x:MmxExplanation) RETURN x.head ORDER BY x.created DESC LIMIT 1 }[0]
  ELSE requested END AS entity
MATCH (e:MmxEntity)
WHERE entity IN [e.id, e.name]
CALL (e) {
  MATCH (e)-[f]-(:MmxEntity|Entity)
  WHERE NOT type(f) STARTS WITH 'MMX_'
  RETURN startNode(f).name AS head, coalesce(f.relation, type(f)) AS relation, endNode(f).name AS tail, f.split AS split
  UNION ALL
  // After `attach`, facts are on the user's node, for which the entity is a proxy.
  MATCH (original) WHERE elementId(original) = e.node AND original[e.key] = e.value
  MATCH (original)-[f]-()
  MATCH (head:MmxEntity {node: elementId(startNode(f))})
  MATCH (tail:MmxEntity {node: elementId(endNode(f))})
  RETURN head.name AS head, type(f) AS relation, tail.name AS tail, null AS split
}
RETURN head, relation, tail, split
ORDER BY relation, head, tail
LIMIT 100 /* $limit */
