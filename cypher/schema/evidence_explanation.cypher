// Looks up the facts of an explanation.
CREATE INDEX mmx_evidence_explanation IF NOT EXISTS FOR ()-[r:MMX_EVIDENCE]-() ON (r.explanation)
