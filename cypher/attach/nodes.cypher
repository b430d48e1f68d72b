// Returns the user's nodes. The first mapping whose label and key property a node has identifies it.
// $mappings: maps of a label and the property keys for key, name, text and image.
MATCH (node:!MmxEntity&!MmxRelation&!MmxGraph&!MmxModel&!MmxExplanation)
WITH node, [mapping IN $mappings WHERE mapping.label IN labels(node)] AS mappings
WHERE mappings <> []
WITH node, mappings, [mapping IN mappings WHERE node[mapping.key] IS NOT NULL][0] AS key_mapping
RETURN id(node) AS node_id, elementId(node) AS element_id, labels(node) AS labels,
  key_mapping.label AS key_label, node[key_mapping.key] AS key_value,
  [mapping IN mappings WHERE node[mapping.name] IS NOT NULL | node[mapping.name]][0] AS name,
  [mapping IN mappings WHERE node[mapping.text] IS NOT NULL | node[mapping.text]][0] AS text,
  [mapping IN mappings WHERE node[mapping.image] IS NOT NULL | node[mapping.image]][0] AS image
