"""The backend for a graph whose entities are proxy nodes for the nodes of the user's database."""

from collections.abc import Mapping

from mmxgraph.storage.client import Record
from mmxgraph.storage.graph.backend import Neo4jGraphBackend

SOURCE_UNREACHABLE_WARNING = (
    "The attached database is unreachable, so changes are not detected and fact properties are not read. "
    "Check NEO4J_URI."
)


class AttachedGraphBackend(Neo4jGraphBackend):
    """Facts come from the snapshot, and their properties from the user's relationships."""

    @property
    def can_stream(self) -> bool:
        return False

    def get_warnings(self) -> list[str]:
        warnings = self._describe_changes("attached")
        return warnings if self.source else [SOURCE_UNREACHABLE_WARNING, *warnings]

    def select_visible_properties(self, properties: Mapping[str, str]) -> dict[str, str]:
        return {key: value for key, value in properties.items() if key in self.metadata.visible_fact_properties}

    def _read_property_records(self, facts: list[Record]) -> list[Record]:
        if not self.source or not (keys := self.metadata.visible_fact_properties):
            return []
        entity_ids = [entity_id for fact in facts for entity_id in (fact["head"], fact["tail"])]
        nodes = {record["id"]: record["source_node"] for record in self.client.run_read("source_nodes", ids=entity_ids)}
        source_facts = [fact | {"head": nodes[fact["head"]], "tail": nodes[fact["tail"]]} for fact in facts]
        return [
            {"position": record["position"], "properties": dict(zip(keys, record["values"], strict=True))}
            for record in self.source.run_source_read("fact_properties", facts=source_facts, keys=keys)
        ]
