// Makes model ids unique.
CREATE CONSTRAINT mmx_model_id IF NOT EXISTS FOR (model:MmxModel) REQUIRE model.id IS UNIQUE
