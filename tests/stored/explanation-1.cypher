// An explanation as method version 1 stored it, for the model in the folder 1.
MATCH (head:MmxEntity {id: 'n0'}), (tail:MmxEntity {id: 'n1'})
CREATE (x:MmxExplanation {
  id: 'stored', name: 'n0 next n1', head: 'n0', relation: 'next', tail: 'n1', score: 9.544, rank: 1, known: 'train',
  model: 'stored', rank_without: 3, score_without: 2.1, decisive: true, rank_without_phrases: 1,
  score_without_phrases: 9.544, seconds: 0.1, method: 'default', mode: 'necessary', notes: [], format_version: 1,
  settings: '{"levels": ["facts"], "facts": 4, "phrases": 5, "candidates": 10}', created: datetime()
})
CREATE (x)-[:MMX_HEAD]->(head), (x)-[:MMX_TAIL]->(tail), (x)-[:MMX_MODEL]->(:MmxModel {id: 'stored-0f1ee0c9', name: 'stored'})
CREATE (head)-[:MMX_PREDICTED {relation: 'next', model: 'stored', score: 9.544, rank: 1, explanation: x.id}]->(tail)
CREATE (head)-[:MMX_EVIDENCE {relation: 'next', explanation: x.id, relevance: 5.0, position: 1, rank_without: 3}]->(tail)
