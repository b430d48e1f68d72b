// Looks up the paths of an explanation.
CREATE INDEX mmx_step_explanation IF NOT EXISTS FOR ()-[r:MMX_STEP]-() ON (r.explanation)
