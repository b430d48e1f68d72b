// The mean weights of the modalities, for each model and relation.
// Give a model's name, or nothing for all.
WITH '' /* $model */ AS model
MATCH (x:MmxExplanation)
WHERE model IN ['', x.model] AND x.structure_weight IS NOT NULL
RETURN x.model AS model, x.relation AS relation, count(*) AS explanations,
  avg(x.structure_weight) AS structure, avg(x.text_weight) AS text, avg(x.image_weight) AS image
ORDER BY explanations DESC, model, relation
