// Makes entity indices unique, and serves the lookups by index.
CREATE CONSTRAINT mmx_entity_row IF NOT EXISTS FOR (entity:MmxEntity) REQUIRE entity.row IS UNIQUE
