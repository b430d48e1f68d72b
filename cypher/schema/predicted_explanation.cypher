// Looks up the prediction of an explanation.
CREATE INDEX mmx_predicted_explanation IF NOT EXISTS FOR ()-[r:MMX_PREDICTED]-() ON (r.explanation)
