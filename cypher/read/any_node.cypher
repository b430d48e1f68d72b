// Returns one record unless the database is empty.
MATCH (node)
RETURN 'nodes' AS element_type LIMIT 1
