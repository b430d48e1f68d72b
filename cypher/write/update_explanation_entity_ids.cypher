// Replaces outdated entity ids in the properties of explanations, after entities were renamed.
MATCH (head)<-[:MMX_HEAD]-(explanation:MmxExplanation)-[:MMX_TAIL]->(tail)
WITH explanation, head, tail, [(explanation)-[:MMX_WINNER]->(winner) | winner.id][0] AS winner_id
WHERE explanation.head <> head.id OR explanation.tail <> tail.id OR explanation.winner <> winner_id
CALL (explanation, head, tail) {
  MATCH ()-[attention:MMX_ATTENTION {explanation: explanation.id}]->()
  SET attention.attender = CASE attention.attender WHEN explanation.head THEN head.id ELSE tail.id END
}
SET explanation.head = head.id, explanation.tail = tail.id, explanation.winner = coalesce(winner_id, explanation.winner)
