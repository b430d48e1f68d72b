// Makes entity ids unique.
CREATE CONSTRAINT mmx_entity_id IF NOT EXISTS FOR (entity:MmxEntity) REQUIRE entity.id IS UNIQUE
