// Sets the captions on the relationships of explanations of format 1, which stored none.
// $captions: a map from relation ids to captions.
MATCH (explanation:MmxExplanation {format_version: 1})
WITH collect(explanation.id) AS ids WHERE ids <> []
MATCH ()-[r:MMX_PREDICTED|MMX_EVIDENCE|MMX_STEP|MMX_FAVOURING|MMX_ADDITION|MMX_ATTENTION]->()
WHERE r.explanation IN ids AND r.caption IS NULL
SET r.caption = $captions[r.relation]
