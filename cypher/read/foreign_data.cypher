// Returns a record if the database has a node or a relationship that mmxgraph did not write.
CALL () {
  MATCH (node:!MmxEntity&!MmxRelation&!MmxGraph&!MmxModel&!MmxExplanation)
  RETURN 'nodes' AS element_type LIMIT 1
  UNION
  MATCH ()-[r]->()
  WHERE r.split IS NULL AND NOT type(r) STARTS WITH 'MMX_'
  RETURN 'relationships' AS element_type LIMIT 1
}
RETURN element_type
