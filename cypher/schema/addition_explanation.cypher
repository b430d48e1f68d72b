// Looks up the proposed facts of a why-not explanation.
CREATE INDEX mmx_addition_explanation IF NOT EXISTS FOR ()-[r:MMX_ADDITION]-() ON (r.explanation)
