// Returns statistics of the values of each property of each label. The record with a null property counts the label's nodes.
MATCH (node:!MmxEntity&!MmxRelation&!MmxGraph&!MmxModel&!MmxExplanation)
UNWIND labels(node) AS label
UNWIND [null] + keys(node) AS property
WITH label, property, node[property] AS value
WITH label, property, value, CASE WHEN value IS :: LIST<STRING> THEN value[0] ELSE value END AS first_value
WITH label, property, value, CASE WHEN first_value IS :: STRING THEN first_value END AS text
RETURN label, property, count(*) AS num_nodes,
  count(CASE WHEN value IS :: STRING | INTEGER THEN 1 END) AS num_key_values,
  count(text) AS num_texts, count(CASE WHEN text CONTAINS ' ' THEN 1 END) AS num_texts_with_spaces,
  coalesce(avg(size(text)), 0) AS mean_length,
  count(CASE WHEN right(text, 5) =~ '(?is).*[.](jpe?g|png|webp|gif|bmp|tiff?)' THEN 1 END) AS num_image_paths
