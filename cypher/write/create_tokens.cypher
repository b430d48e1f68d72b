// Registers the labels $labels, relationship types $types and property keys $keys before their first use.
CALL () { UNWIND $labels AS label CALL db.createLabel(label) }
CALL () { UNWIND $types AS type CALL db.createRelationshipType(type) }
CALL () { UNWIND $keys AS key CALL db.createProperty(key) }
