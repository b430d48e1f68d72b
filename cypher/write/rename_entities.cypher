// Changes the ids of entities. All old ids are removed first, so that two entities can swap theirs.
// $renames: maps of old_id and new_id.
UNWIND $renames AS rename
MATCH (entity:MmxEntity {id: rename.old_id})
WITH collect({entity: entity, id: rename.new_id}) AS targets
CALL (targets) { UNWIND targets AS target WITH target.entity AS entity REMOVE entity.id }
UNWIND targets AS target
WITH target.entity AS entity, target.id AS id
SET entity.id = id
