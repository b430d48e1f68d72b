// Looks up the attention weights of an explanation.
CREATE INDEX mmx_attention_explanation IF NOT EXISTS FOR ()-[r:MMX_ATTENTION]-() ON (r.explanation)
