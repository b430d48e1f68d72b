// Counts the stored entities, relations, explanations, reviews and embeddings.
MATCH (entity:MmxEntity)
WHERE entity.row IS NOT NULL
WITH count(entity) AS num_entities, count(entity.description) AS num_descriptions, count(entity.images) AS num_images
RETURN num_entities, num_descriptions, num_images,
  COUNT { MATCH (relation:MmxRelation) WHERE relation.row IS NOT NULL } AS num_relations,
  COUNT { (:MmxExplanation) } AS num_explanations,
  COUNT { ()-[:MMX_REVIEW]->() } AS num_reviews,
  {
    text: COUNT { MATCH (entity:MmxEntity) WHERE entity.text_embedding IS NOT NULL },
    image: COUNT { MATCH (entity:MmxEntity) WHERE entity.image_embedding IS NOT NULL }
  } AS num_embeddings
