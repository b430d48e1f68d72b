"""The entry point of the library, with one method per command.

Modules with slow imports are imported inside the methods that need them.
"""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mmxgraph.core.errors import InvalidArgumentError, UnsupportedOperationError, warn
from mmxgraph.core.graph.staleness import check_entities_exist
from mmxgraph.core.types.explanation import Review
from mmxgraph.core.types.results import Backup, BrowserLink, Check, Info, ServerStatus, StoredModel
from mmxgraph.core.types.scaling import ScalingConfig
from mmxgraph.core.types.settings import ReviewStatus, Selection
from mmxgraph.encoders.options import EncoderOptions
from mmxgraph.reporting.explanation import Explanation
from mmxgraph.storage.attach.config import AttachOverrides, PropertySelector, read_attach_config
from mmxgraph.storage.client import is_reachable
from mmxgraph.storage.explanations.catalog import delete_model_node, read_explanation_ids
from mmxgraph.storage.explanations.repository import Neo4jExplanationRepository
from mmxgraph.storage.graph.backend import Neo4jGraphBackend, read_entity_labels, read_relation_labels
from mmxgraph.storage.graph.freshness import ChangeDetector
from mmxgraph.storage.graph.metadata import read_database_owners
from mmxgraph.storage.model_repository import ModelRepository
from mmxgraph.storage.property_prefix import ATTACHED_PREFIX
from mmxgraph.storage.queries import get_saved_query, is_query_name
from mmxgraph.storage.server.browser import STYLE_FILE, build_browser_url, build_explanation_query
from mmxgraph.storage.user_queries import execute_user_query
from mmxgraph.workspace.base import BaseWorkspace
from mmxgraph.workspace.catalog import delete_model_files, describe_workspace, list_stored_models, select_model
from mmxgraph.workspace.connections import ConnectionManager
from mmxgraph.workspace.graph_reader import GraphReader
from mmxgraph.workspace.settings import create_workspace, read_workspace_id

if TYPE_CHECKING:
    from mmxgraph.workspace.attachment import GraphAttacher
    from mmxgraph.workspace.graph_writer import GraphWriter
    from mmxgraph.workspace.ingest import GraphLoader

DEMO_MODEL_NAME = "demo"
DEMO_SAMPLE_SIZE = 20


class Workspace(BaseWorkspace):
    """A directory with one graph, its models and, unless NEO4J_URI names a server, a managed Neo4j.

    The constructor creates and starts nothing. See `BaseWorkspace` for its arguments.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        cache: bool | None = None,
        device: str | None = None,
        scaling: ScalingConfig | None = None,
    ) -> None:
        super().__init__(path, cache=cache, device=device, scaling=scaling)
        self.connections = ConnectionManager(self.paths)
        self._models = ModelRepository(self.paths.models)
        self._change_detector = ChangeDetector(self.paths.comparison_file, self.paths.snapshots, self.scaling)
        self._reader = GraphReader(self.paths, self.connections, self._change_detector, self.scaling)

    def close(self) -> None:
        """Close the connections, and release the cached graph and model. A managed server keeps running."""
        super().close()
        self._reader.clear_cache()
        self.connections.close()

    @property
    def property_prefix(self) -> str:
        """The prefix of the property keys of mmxgraph's nodes and relationships, for use in Cypher."""
        config = read_attach_config(self.paths.attachment_file)
        return ATTACHED_PREFIX if config and not config.read_only else ""

    def demo(self) -> Explanation:
        """Load a graph of the world's countries, train a model, and return the clearest of a sample of explanations."""
        from mmxgraph.readers.demo import write_demo_data

        create_workspace(self.paths)
        records = self.load(write_demo_data(self.paths.demo)).models
        fingerprint = self._reader.open_graph().metadata.fingerprint
        if not any(record.name == DEMO_MODEL_NAME and record.graph == fingerprint for record in records):
            self.train(name=DEMO_MODEL_NAME)
        return max(self.explain_sample(DEMO_SAMPLE_SIZE, name=DEMO_MODEL_NAME), key=_rate_clarity)

    def load(
        self,
        path: str | os.PathLike[str],
        *,
        loader: str | None = None,
        columns: Sequence[str] | Mapping[str, str] | None = None,
        language: str = "en",
        hold_out: str | Sequence[str] = (),
        seed: int = 0,
        embeddings: bool = True,
        text_encoder: str | None = None,
        image_encoder: str | None = None,
        image_size: int | None = None,
        add: bool = False,
        replace: bool = False,
        discard_edits: bool | Callable[[str], bool] = False,
    ) -> Info:
        """Load a file or a directory into Neo4j, and encode its texts and images. Rerunning it does only what is left.

        Args:
            loader: The name or path of a recipe; defaults to the one that fits the files.
            columns: The roles of the columns in order, or the column name of each role.
            language: The language of the names and descriptions in RDF and CoDEx.
            hold_out: The relations that validation and test facts are drawn from, with `seed`; defaults to all.
            embeddings: If false, only the modalities that have embeddings already are encoded.
            text_encoder: A Hugging Face name or a directory; defaults to the stored encoder. Likewise `image_encoder`.
            add: Merge the files into the stored graph.
            replace: Replace the stored graph, and delete its explanations.
            discard_edits: Whether `replace` may undo edits that were made in Neo4j, or a function that decides this
                from their description.
        """
        from mmxgraph.readers.dataset import ReadOptions

        if add and (replace or hold_out):
            raise InvalidArgumentError(
                "Added facts join the stored graph and its splits.", hint="Omit --replace and --hold-out."
            )
        hold_out = _to_list(hold_out) or []
        read_options = ReadOptions(loader=loader, columns=columns, language=language, seed=seed, hold_out=hold_out)
        encoder_options = EncoderOptions(text_encoder, image_encoder, image_size) if embeddings else None
        self.close()  # frees the memory of the cached graph
        encoded = self._create_loader().load(
            Path(path),
            read_options,
            encoder_options,
            is_addition=add,
            is_replacement=replace,
            discard_edits=discard_edits,
        )
        return dataclasses.replace(self.info(), encoded=encoded)

    def attach(
        self,
        *,
        key: PropertySelector = None,
        name: PropertySelector = None,
        text: PropertySelector = None,
        picture: PropertySelector = None,
        labels: str | Sequence[str] | None = None,
        relationships: str | Sequence[str] | None = None,
        pictures: str | os.PathLike[str] | None = None,
        fact_properties: str | Sequence[str] | None = None,
        hold_out: str | Sequence[str] | None = None,
        seed: int | None = None,
        read_only: bool | None = None,
        link: bool | None = None,
        dry_run: bool = False,
        embeddings: bool = True,
        text_encoder: str | None = None,
        image_encoder: str | None = None,
        image_size: int | None = None,
    ) -> Info:
        """Use the graph that is in Neo4j already, or synchronize with its changes.

        An argument that is None keeps its value from the last call. `hold_out`, `seed` and the encoder arguments are
        those of `load`.

        Args:
            key: The node property that holds the entity id, for all labels or by label; inferred by default. Likewise
                `name`, `text` and `picture`.
            labels: The node labels to read; defaults to all. Likewise `relationships`, for relationship types.
            pictures: The directory that image paths are relative to. Without it, no image is read.
            fact_properties: The relationship properties that explanations may show.
            read_only: Write nothing to the database, and store a copy in the managed server.
            link: Connect each proxy node to its node by a relationship.
            dry_run: Only report what would be attached.
        """
        property_keys = _to_list(fact_properties)
        overrides = AttachOverrides(
            properties={"key": key, "name": name, "text": text, "picture": picture},
            labels=_to_list(labels),
            relationships=_to_list(relationships),
            hold_out=_to_list(hold_out),
            fact_properties=property_keys and list(filter(None, property_keys)),  # "" clears the stored keys
            seed=seed,
            image_directory=None if pictures is None else str(Path(pictures).resolve()),
            read_only=read_only,
            link=link,
        )
        encoder_options = EncoderOptions(text_encoder, image_encoder, image_size) if embeddings else None
        return self._create_attacher().attach(overrides, encoder_options, dry_run=dry_run)

    def detach(self) -> Info:
        """Remove all that was added to the attached database, including explanations and reviews, but no model."""
        self._create_attacher().detach()
        self.close()
        return Info()

    def info(self) -> Info:
        """Describe the stored graph, its changes in Neo4j, and the models."""
        return describe_workspace(self._reader, self._models)

    def query(self, name_or_cypher: str, /, **parameters: Any) -> list[dict[str, Any]]:
        """Run a saved query or any Cypher in a read-only transaction, and return its rows."""
        if not is_query_name(name_or_cypher):
            return execute_user_query(self.connections.connect(), name_or_cypher, parameters)
        get_saved_query(name_or_cypher).bind(parameters)  # reports invalid parameters before the graph is checked
        client = self.connections.connect()
        prefix = ""
        for owner in read_database_owners(client):  # the owner can be another workspace
            prefix = owner.property_prefix
            if owner.is_ready and owner.workspace_id and owner.workspace_id == read_workspace_id(self.paths):
                prefix = self._reader.open_graph().client.property_prefix  # a migration can change the prefix
        return execute_user_query(client, *get_saved_query(name_or_cypher, prefix).bind(parameters))

    def list_completions(self, subject: Literal["entity", "relation", "explanation"]) -> tuple[list[str], list[str]]:
        """Return ids and names for shell completion, without the check for changes, which can take seconds."""
        client = self.connections.connect()
        client.property_prefix = self.property_prefix
        if subject == "explanation":
            return read_explanation_ids(client), []
        labels = read_entity_labels(client) if subject == "entity" else read_relation_labels(client)
        return list(labels.ids), list(labels.names)

    def models(self) -> list[StoredModel]:
        """List the stored models, oldest first."""
        return list_stored_models(self.connections, self._reader, self._models)

    def model(self, name: str | None = None) -> StoredModel:
        """Return the model that the other methods use for `name`."""
        record = self._models.find(name)
        return select_model(self.models(), record.id)

    def delete_model(self, name: str) -> StoredModel:
        """Delete a model with its explanations and retrainings. If several models have the name, pass an id."""
        model = select_model(self.models(), name)
        if model.explanations:
            _, explanations = self._open_graph()
            explanations.delete(explanations.select_ids(Selection(model=model.record.id)))
        delete_model_node(self.connections.connect(), model.record.id)
        delete_model_files(self.paths, model.record)
        return model

    def delete_explanations(self, ids: Sequence[str]) -> list[str]:
        """Delete explanations, and return their ids. The reviews of their predictions are kept."""
        _, explanations = self._open_graph()
        stored_ids = explanations.select_ids(Selection(ids)) if ids else []
        explanations.delete(stored_ids)
        return stored_ids

    def review(
        self, head: str, relation: str, tail: str, status: ReviewStatus | None, *, note: str | None = None
    ) -> Review | None:
        """Mark a prediction as "accepted" or "rejected", or clear its review with None. No fact is changed."""
        graph, explanations = self._open_graph()
        triple = graph.vocabulary.resolve(head, relation, tail)
        check_entities_exist(graph, [triple.head, triple.tail])
        fact = graph.vocabulary.get_ids(triple)
        if status is not None:
            return explanations.save_review(fact, status, note)
        explanations.delete_review(fact)
        return None

    def browse(self, id_: str | None = None, *, browser: str | None = None, show_password: bool = False) -> BrowserLink:
        """Build the Neo4j Browser URL that shows a stored explanation, by default the newest.

        Args:
            browser: The URL of Neo4j Browser, if it is not the server's default.
            show_password: Include the password of the managed server.
        """
        explanation = self.explanation(id_)
        graph, explanations = self._open_graph()
        explanations.add_missing_captions()
        if explanation.stale:
            warn(f"The explanation {explanation.id} is stale: the graph has changed, so its evidence may be gone.")
        config = graph.client.config
        is_managed = not self.connections.external_server
        cypher = build_explanation_query(explanation.id, graph.client.property_prefix)
        return BrowserLink(
            explanation=explanation.id,
            prediction=explanation.name,
            url=build_browser_url(config, cypher, browser),
            query=cypher,
            managed=is_managed,
            username=config.username,
            style=str(STYLE_FILE),
            password=config.password if show_password and is_managed else None,
        )

    def doctor(self) -> list[Check]:
        """Check the installation, the device, the server and the stored data, without starting or changing anything."""
        from mmxgraph.workspace.diagnostics import run_diagnostics

        return run_diagnostics(self.paths, self.connections, self._reader, lambda: self.device)

    def backup(self, file: str | os.PathLike[str]) -> Backup:
        """Write the workspace to a new zip file, which includes the database only if the server is managed."""
        from mmxgraph.workspace.backup import create_backup

        return create_backup(Path(file), self.paths, self.connections, self._reader)

    def restore(self, file: str | os.PathLike[str]) -> Info:
        """Fill this workspace, which must have no graph and no model, from a backup."""
        from mmxgraph.workspace.backup import restore_backup

        restore_backup(Path(file), self.paths, self.connections, self._reader, self._change_detector)
        return self.info()

    def db_start(self, *, show_password: bool = False) -> ServerStatus:
        """Start the managed server, or connect to the one at NEO4J_URI, and return its status."""
        self.connections.connect()
        return self.db_status(show_password=show_password)

    def db_stop(self) -> ServerStatus:
        """Stop the managed server, and return its status."""
        if self.connections.external_server:
            raise UnsupportedOperationError(
                "NEO4J_URI names an external server, which mmxgraph never stops.",
                hint="Unset it to stop the managed server.",
            )
        self.close()
        self.connections.managed_server.stop()
        return self.db_status()

    def db_status(self, *, show_password: bool = False) -> ServerStatus:
        """Return the status of the server without starting it. Only a managed server's password is ever included."""
        if config := self.connections.external_server:
            return ServerStatus(running=is_reachable(config), managed=False, uri=config.uri, username=config.username)
        if not (config := self.connections.managed_server.get_connection_config()):
            return ServerStatus(running=False, managed=True)
        return ServerStatus(
            running=True,
            managed=True,
            uri=config.uri,
            browser_url=config.browser_url,
            username=config.username,
            password=config.password if show_password else None,
        )

    def _open_graph(self) -> tuple[Neo4jGraphBackend, Neo4jExplanationRepository]:
        graph = self._reader.open_graph()
        return graph, Neo4jExplanationRepository(graph)

    def _synchronize_graph(self) -> None:
        if not (metadata := self._reader.migrate_and_read_metadata()):
            return
        if metadata.origin.is_editable:
            if metadata.state == "synchronizing" or self._reader.check_graph().changes:
                self._create_loader().synchronize()
        elif (
            metadata.state == "ready" and self.paths.attachment_file.exists() and self.connections.try_connect_source()
        ):
            self.attach(embeddings=False)  # even if Neo4j is unchanged, since an image file may have been edited
        for warning in self._reader.open_graph().metadata.warnings:
            if warning not in metadata.warnings:
                warn(warning)

    def _create_writer(self) -> GraphWriter:
        from mmxgraph.workspace.graph_writer import GraphWriter

        return GraphWriter(self.paths, self.connections, self._change_detector, self.scaling, lambda: self.device)

    def _create_loader(self) -> GraphLoader:
        from mmxgraph.workspace.ingest import GraphLoader

        return GraphLoader(self.paths, self.connections, self._reader, self._create_writer(), self.scaling)

    def _create_attacher(self) -> GraphAttacher:
        from mmxgraph.workspace.attachment import GraphAttacher

        return GraphAttacher(self.paths, self.connections, self._reader, self._create_writer(), self.scaling)


def _to_list(values: str | Sequence[str] | None) -> list[str] | None:
    if values is None:
        return None
    return [values] if isinstance(values, str) else list(values)


def _rate_clarity(explanation: Explanation) -> tuple[bool, bool, float]:
    """Return a sort key that prefers decisive facts, and then phrases that affect the rank and the score."""
    phrases_affect_rank = explanation.rank_without_phrases > explanation.rank
    return explanation.decisive, phrases_affect_rank, explanation.score - explanation.score_without_phrases
