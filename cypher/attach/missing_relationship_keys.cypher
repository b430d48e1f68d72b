// Returns the subset of the property keys $keys that none of the user's relationships has.
RETURN [
  key IN $keys WHERE NOT EXISTS { MATCH ()-[r]->() WHERE r[key] IS NOT NULL AND NOT type(r) STARTS WITH 'MMX_' }
] AS keys
