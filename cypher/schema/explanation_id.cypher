// Makes explanation ids unique, also when two processes write the same explanation concurrently.
CREATE CONSTRAINT mmx_explanation_id IF NOT EXISTS FOR (explanation:MmxExplanation) REQUIRE explanation.id IS UNIQUE
