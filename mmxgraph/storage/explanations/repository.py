"""The Neo4j implementation of `ExplanationRepository`, with deletion and reviews."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from mmxgraph.core.errors import InvalidArgumentError, NotFoundError, WorkspaceStateError
from mmxgraph.core.graph.staleness import get_removed_entities
from mmxgraph.core.graph.triples import Fact
from mmxgraph.core.graph.vocabulary import LabelIndex
from mmxgraph.core.types.explanation import ExplanationRecord, Review, Verification
from mmxgraph.core.types.model import ModelRecord
from mmxgraph.core.types.settings import ReviewStatus, Selection, check_review_status
from mmxgraph.storage.client import Record
from mmxgraph.storage.explanations.catalog import delete_explanations
from mmxgraph.storage.explanations.decoding import ExplanationDecoder, decode_review
from mmxgraph.storage.explanations.encoding import (
    REVIEW_FORMAT,
    encode_explanation_node,
    encode_links,
    encode_mentions,
    encode_model_node,
    encode_verification,
    format_captions,
)
from mmxgraph.storage.graph.backend import Neo4jGraphBackend
from mmxgraph.storage.graph.metadata import create_concurrent_change_error

MAX_NOTE_LENGTH = 10_000  # characters
ENTITY_ID_KEYS = ("head", "tail", "entity", "winner", "attender")  # of explanation nodes and relationship records


class Neo4jExplanationRepository:
    def __init__(self, graph: Neo4jGraphBackend) -> None:
        self._graph = graph
        self._client = graph.client

    def save(self, explanation: ExplanationRecord, model: ModelRecord) -> None:
        captions = format_captions(explanation.relation_names)
        (result,) = self._client.run_write(
            "create_explanation",
            fingerprint=self._graph.metadata.fingerprint,
            explanation=encode_explanation_node(explanation),
            model=encode_model_node(model),
            caption=captions[explanation.relation],
            links=encode_links(explanation, captions),
            mentions=encode_mentions(explanation),
        )
        if not result["is_same_graph"]:
            raise create_concurrent_change_error()

    def save_models(self, models: Sequence[ModelRecord]) -> None:
        self._client.run_write("merge_models", models=[encode_model_node(model) for model in models])

    def save_verifications(self, verifications: Mapping[str, Verification]) -> None:
        updates = [{"id": id_, "properties": encode_verification(result)} for id_, result in verifications.items()]
        self._client.run_write("set_verifications", verifications=updates)

    def find_existing_ids(self, ids: Sequence[str]) -> set[str]:
        return set(self._client.run_read("existing_explanation_ids", ids=list(ids))[0]["ids"])

    def select_ids(self, selection: Selection) -> list[str]:
        requested_ids = list(dict.fromkeys(selection.ids))
        if requested_ids and (missing_ids := set(requested_ids) - self.find_existing_ids(requested_ids)):
            raise NotFoundError(
                f"There is no explanation '{min(missing_ids)}'.", hint="See `mmxgraph explanations list`."
            )
        (record,) = self._client.run_read(
            "selected_explanation_ids",
            ids=requested_ids,
            model=selection.model,
            entity=_resolve_id(self._graph.vocabulary.entities, selection.entity),
            relation=_resolve_id(self._graph.vocabulary.relations, selection.relation),
            review=selection.review,
        )
        newest_ids = dict.fromkeys(record["ids"][: selection.last])
        return [id_ for id_ in requested_ids or newest_ids if id_ in newest_ids]

    def load(self, ids: Sequence[str]) -> list[ExplanationRecord]:
        records = self._client.run_read("explanation_nodes", ids=list(ids))
        relationships = self._client.run_read("explanation_relationships", ids=list(ids))[0]["relationships"]
        relationships_by_id = defaultdict(list)
        for relationship in relationships:
            relationships_by_id[relationship["explanation"]].append(relationship)

        elements = [record["explanation"] for record in records] + relationships
        vocabulary = self._graph.extend_vocabulary(
            (element[key] for element in elements for key in ENTITY_ID_KEYS if key in element),
            (element["relation"] for element in elements if "relation" in element),
        )
        descriptions = self._read_quoted_descriptions(relationships)
        decoder = ExplanationDecoder(self._graph, vocabulary, descriptions, self._read_reviews())
        return [
            decoder.decode(record["explanation"], record["model"], relationships_by_id[record["explanation"]["id"]])
            for record in records
        ]

    def delete(self, ids: Sequence[str]) -> None:
        """Delete explanations and keep their reviews; raise `WorkspaceStateError` if a relationship would be lost."""
        for record in self._client.run_read("annotated_explanations", ids=list(ids), keys=self._client.property_keys):
            if record["relationship_types"]:
                raise WorkspaceStateError(
                    f"A relationship {record['relationship_types'][0]} of yours touches the explanation "
                    f"{record['id']}, and would be lost. Nothing was changed.",
                    hint="Move or delete it first.",
                )
        delete_explanations(self._client, ids)

    def save_review(self, fact: Fact, status: ReviewStatus, note: str | None) -> Review:
        """Store a review, which belongs to the triple and outlasts models. If `note` is None, the stored note stays."""
        if note and len(note) > MAX_NOTE_LENGTH:
            raise InvalidArgumentError(
                f"The note has {len(note):,} characters, and is longer than the limit of {MAX_NOTE_LENGTH:,}."
            )
        check_review_status(status)
        (record,) = self._client.run_write(
            "merge_review",
            head=fact.head,
            relation=fact.relation,
            tail=fact.tail,
            properties={"status": status, "format_version": REVIEW_FORMAT},
            note=note,
        )
        return decode_review(record)

    def delete_review(self, fact: Fact) -> None:
        self._client.run_write("delete_review", head=fact.head, relation=fact.relation, tail=fact.tail)

    def add_missing_captions(self) -> None:
        """Store the captions that Neo4j Browser shows on the relationships of explanations of format 1."""
        relations = self._graph.vocabulary.relations
        captions = format_captions(dict(zip(relations.ids, relations.names, strict=True)))
        self._client.run_write("add_missing_captions", captions=captions)

    def _read_reviews(self) -> dict[Fact, Review]:
        reviews = map(decode_review, self._client.run_read("reviews"))
        return {Fact(review.head, review.relation, review.tail): review for review in reviews}

    def _read_quoted_descriptions(self, relationships: Sequence[Record]) -> dict[str, str]:
        """Return the description of each entity id that has a phrase and still exists."""
        index_by_id = self._graph.vocabulary.entities.index_by_id
        quoted_ids = {record["entity"] for record in relationships if record["type"] == "MMX_PHRASE"}
        indices = {index_by_id[id_] for id_ in quoted_ids if id_ in index_by_id} - get_removed_entities(self._graph)
        return {entity.id: entity.description or "" for entity in self._graph.read_entities(list(indices))}


def _resolve_id(labels: LabelIndex, id_or_name: str | None) -> str | None:
    return None if id_or_name is None else labels.ids[labels.resolve(id_or_name)]
