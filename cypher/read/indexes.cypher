// Returns all indexes except the two lookup indexes that every database has.
SHOW INDEXES YIELD name, type, properties WHERE type <> 'LOOKUP'
RETURN name, properties
