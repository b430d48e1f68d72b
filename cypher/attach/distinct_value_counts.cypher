// Counts the distinct values of node properties.
// $properties: a map from labels to lists of property keys.
MATCH (node:!MmxEntity&!MmxRelation&!MmxGraph&!MmxModel&!MmxExplanation)
UNWIND labels(node) AS label
UNWIND coalesce($properties[label], []) AS property
RETURN label, property, count(DISTINCT toString(node[property])) AS num_distinct_values
