// Looks up the facts that favor the winner of a why-not explanation.
CREATE INDEX mmx_favouring_explanation IF NOT EXISTS FOR ()-[r:MMX_FAVOURING]-() ON (r.explanation)
