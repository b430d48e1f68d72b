// Deletes explanations with their predictions and evidence.
// $ids: explanation ids.
CALL () {
  MATCH ()-[r:MMX_PREDICTED|MMX_EVIDENCE|MMX_STEP|MMX_FAVOURING|MMX_ADDITION|MMX_ATTENTION]->()
  WHERE r.explanation IN $ids
  DELETE r
}
MATCH (explanation:MmxExplanation)
WHERE explanation.id IN $ids
DETACH DELETE explanation
