// Creates or updates entities. A null value removes its property.
// $entities: maps of labels, removed_labels and properties.
UNWIND $entities AS entity
MERGE (node:MmxEntity {id: entity.properties.id})
REMOVE node:$(entity.removed_labels)
SET node += entity.properties, node:$(entity.labels)
