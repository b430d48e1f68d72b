// The predictions that rely most on text or on images, with the top phrase and image.
// Give text or image, or nothing for either; and the minimum share to list.
WITH '' /* $modality */ AS modality, 0.01 /* $share */ AS min_share
MATCH (x:MmxExplanation)
WITH x, min_share, CASE
  WHEN modality IN ['picture', 'pictures', 'images'] THEN 'image'
  WHEN modality <> '' THEN modality
  WHEN x.image_weight > x.text_weight THEN 'image'
  ELSE 'text'
END AS modality
WITH x, min_share, modality,
  CASE modality WHEN 'text' THEN x.text_weight WHEN 'image' THEN x.image_weight WHEN 'structure' THEN x.structure_weight
  END AS share
WHERE share >= min_share
WITH x, modality, share ORDER BY share DESC, x.id LIMIT 25 /* $limit */
RETURN x.id AS id, x.name AS prediction, x.model AS model, modality, share,
  [(x)-[p:MMX_PHRASE {position: 1}]->() | p.text][0] AS phrase,
  [(x)-[r:MMX_REGION {position: 1}]->() | r.image][0] AS picture, EXISTS {
    MATCH (g:MmxGraph), (x)-[:MMX_MODEL]->(m) WHERE g.changed OR m.graph <> g.fingerprint
  } AS stale
