// Returns the properties of every entity node, with flags in place of its embeddings.
// $include_new: whether to include the nodes that the user has created with the label Entity.
MATCH (entity:MmxEntity|Entity) WHERE $include_new OR entity:MmxEntity
RETURN entity {.id, .row, .name, .description, .types, .images, .picture_digest, .node, .key, .value} AS properties,
  entity.text_embedding IS NOT NULL AS has_text_embedding, entity.image_embedding IS NOT NULL AS has_image_embedding,
  id(entity) AS node_id, CASE WHEN entity.row IS NULL THEN labels(entity) END AS labels
