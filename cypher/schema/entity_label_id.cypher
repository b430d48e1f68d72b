// Makes entity ids unique under the label that users write, so that their lookups use an index too.
CREATE CONSTRAINT mmx_entity_label_id IF NOT EXISTS FOR (entity:Entity) REQUIRE entity.id IS UNIQUE
