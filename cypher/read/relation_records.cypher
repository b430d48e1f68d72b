// Returns the properties of every relation node.
MATCH (relation:MmxRelation)
RETURN properties(relation) AS properties
