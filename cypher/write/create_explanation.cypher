// Stores one explanation with its prediction and evidence, unless its id is stored already.
// $explanation, $model: node properties. $caption: of the predicted relationship.
// $links: maps of type, head, tail and properties, for relationships between two entities.
// $mentions: maps of type, entity and properties, for relationships from the explanation to an entity.
// $fingerprint: of the explained graph. Nothing is written if the stored graph has another.
OPTIONAL MATCH (graph:MmxGraph {fingerprint: $fingerprint, state: 'ready'})
CALL (graph) {
  WITH graph WHERE graph IS NOT NULL
  MATCH (head:MmxEntity {id: $explanation.head})
  MATCH (tail:MmxEntity {id: $explanation.tail})
  MERGE (model:MmxModel {id: $model.id})
    ON CREATE SET model = $model
  MERGE (explanation:MmxExplanation {id: $explanation.id})
  WITH head, tail, model, explanation
  WHERE explanation.created IS NULL
  SET explanation = $explanation, explanation.created = datetime()
  CREATE (explanation)-[:MMX_HEAD]->(head), (explanation)-[:MMX_TAIL]->(tail), (explanation)-[:MMX_MODEL]->(model)
  CREATE (head)-[:MMX_PREDICTED {
    relation: explanation.relation, model: model.name, score: explanation.score, probability: explanation.probability,
    rank: explanation.rank, explanation: explanation.id, caption: $caption
  }]->(tail)
  WITH explanation
  CALL (explanation) {
    UNWIND $links AS link
    MATCH (link_head:MmxEntity {id: link.head})
    MATCH (link_tail:MmxEntity {id: link.tail})
    CREATE (link_head)-[r:$(link.type)]->(link_tail)
    SET r = link.properties, r.explanation = explanation.id
  }
  CALL (explanation) {
    UNWIND $mentions AS mention
    MATCH (entity:MmxEntity {id: mention.entity})
    CREATE (explanation)-[r:$(mention.type)]->(entity)
    SET r = mention.properties
  }
}
RETURN graph IS NOT NULL AS is_same_graph
