// Creates or updates the relation nodes. A relation that is not in $relations keeps its node and loses its index.
// $relations: the properties of each node.
CALL () { MATCH (relation:MmxRelation) REMOVE relation.row }
UNWIND $relations AS properties
MERGE (relation:MmxRelation {id: properties.id})
SET relation += properties
