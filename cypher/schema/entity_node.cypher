// Looks up the proxy node of a user's node.
CREATE INDEX mmx_entity_node IF NOT EXISTS FOR (entity:MmxEntity) ON (entity.node)
