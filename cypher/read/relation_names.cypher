// Returns the id and name of every relation, as columns in index order.
MATCH (relation:MmxRelation)
WHERE relation.row IS NOT NULL
WITH relation ORDER BY relation.row
RETURN collect(relation.id) AS ids, collect(coalesce(relation.name, relation.id)) AS names
