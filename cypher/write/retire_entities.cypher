// Removes entities from the graph, and erases the data copied or computed from them. A node keeps its id and types as long
// as an explanation or a review refers to it, or it has a label, property or relationship of the user's.
// $entities: maps of an id, the labels to remove, and the name to keep. $keys: the property keys that mmxgraph writes.
UNWIND $entities AS entity
MATCH (node:MmxEntity {id: entity.id})
CALL (node) { MATCH (node)-[r:MMX_STANDS_FOR|MMX_PHRASE|MMX_PICTURE|MMX_REGION]-() DELETE r }
CALL (node) { MATCH (node)-[evidence:MMX_EVIDENCE|MMX_FAVOURING]-() REMOVE evidence.source }
CALL (node, entity) {
  MATCH (explanation:MmxExplanation)-[:MMX_HEAD|MMX_TAIL]->(node) WHERE node.name <> entity.name
  WITH DISTINCT explanation
  SET explanation.name = replace(explanation.name, node.name, entity.name)
}
SET node.name = entity.name
REMOVE node:$(entity.labels), node.row, node.description, node.images, node.picture_digest, node.text_embedding,
  node.image_embedding, node.node, node.key, node.value
WITH node WHERE NOT (node)--() AND size(labels(node)) = 1 AND all(key IN keys(node) WHERE key IN $keys)
DELETE node
