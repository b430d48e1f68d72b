"""The scores of a query whose anchor is not in the graph, from its text, images and facts, without retraining."""

from pathlib import Path

import torch
from torch import Tensor

from mmxgraph.core.errors import InvalidArgumentError, UnsupportedOperationError
from mmxgraph.core.graph.images import MAX_IMAGES_PER_ENTITY
from mmxgraph.core.graph.triples import Entity, Modality, invert_relation
from mmxgraph.core.graph.vocabulary import Vocabulary
from mmxgraph.core.types.prediction import NewEntity
from mmxgraph.data.neighbor_loader import Neighborhood
from mmxgraph.encoders.feature_extractor import FeatureExtractor
from mmxgraph.explain.entity_view import EntityView, EntityViewCache
from mmxgraph.explain.post_training.mimic import SOLVER_CONFIGS
from mmxgraph.explain.post_training.post_trainer import PostTrainer
from mmxgraph.models.scorer import NEW_ENTITY

MAX_FACT_COUNT = 1_000
INPUT_NAMES: dict[Modality, str] = {"structure": "facts", "text": "a description", "image": "images"}


def resolve_edges(new_entity: NewEntity, vocabulary: Vocabulary) -> list[tuple[int, int]]:
    """Return the entity's distinct facts as sorted `(relation, neighbor)` pairs; incoming facts are reciprocal."""
    edges = set()
    for head, relation_name, tail in new_entity.facts:
        if (head == new_entity.name) == (tail == new_entity.name):
            raise InvalidArgumentError(
                f"The fact '{head} {relation_name} {tail}' must have '{new_entity.name}' at exactly one endpoint."
            )
        relation = vocabulary.relations.resolve(relation_name)
        if head == new_entity.name:
            edges.add((relation, vocabulary.entities.resolve(tail)))
        else:
            edges.add((invert_relation(relation, len(vocabulary.relations)), vocabulary.entities.resolve(head)))
    return sorted(edges)


class InductiveScorer:
    def __init__(
        self, entity_views: EntityViewCache, post_trainer: PostTrainer | None, feature_extractor: FeatureExtractor
    ) -> None:
        self._model = entity_views.model
        self._entity_views = entity_views
        self._post_trainer = post_trainer
        self._feature_extractor = feature_extractor

    @torch.no_grad()
    def score(self, new_entity: NewEntity, edges: list[tuple[int, int]], relation: int) -> Tensor:
        """Score `(new_entity, relation, ?)`, to the shape `(num_entities,)`. `edges` are from `resolve_edges`."""
        self._check_inputs(new_entity, len(edges))
        features = self._extract_features(new_entity)
        relations = torch.tensor([relation], device=self._model.device)
        scores = []
        for key, scorer in self._model.scorers.items():
            view = self._entity_views.create_view(key, NEW_ENTITY, features)
            embedding = self._post_train(view, edges) if key == "structure" else view.embedding
            queries = scorer.encode_queries(embedding, relations)
            scores.append(scorer.score_candidates(queries, scorer.entity_embeddings))
        return self._model.fuse_scores(scores, relations)[0].cpu()

    def _check_inputs(self, new_entity: NewEntity, fact_count: int) -> None:
        image_count = len(new_entity.pictures)
        if fact_count > MAX_FACT_COUNT or image_count > MAX_IMAGES_PER_ENTITY:
            raise InvalidArgumentError(
                f"A new entity may have {MAX_FACT_COUNT:,} facts and {MAX_IMAGES_PER_ENTITY} images, but "
                f"'{new_entity.name}' has {fact_count:,} and {image_count:,}.",
                hint="Load it with the graph.",
            )
        inputs = {"structure": fact_count, "text": new_entity.description, "image": image_count}
        provided = [modality for modality in INPUT_NAMES if inputs[modality]]
        supported_names = ", ".join(INPUT_NAMES[modality] for modality in self._model.modalities)
        if not provided:
            raise InvalidArgumentError(f"Give the new entity some of: {supported_names}.")
        if unsupported := [modality for modality in provided if modality not in self._model.modalities]:
            raise UnsupportedOperationError(
                f"The model cannot use {INPUT_NAMES[unsupported[0]]}. It takes: {supported_names}."
            )

    def _extract_features(self, new_entity: NewEntity) -> dict[Modality, Tensor]:
        features: dict[Modality, Tensor] = {}
        if "text" in self._model.modalities:
            # A name without a description is not encoded, since it may be an id.
            text = Entity("", new_entity.name, new_entity.description).text if new_entity.description else ""
            features["text"] = self._feature_extractor.encode_text(text)[None]
        if "image" in self._model.modalities:
            features["image"] = self._feature_extractor.encode_images([*map(Path, new_entity.pictures)])[None]
        return features

    def _post_train(self, view: EntityView, edges: list[tuple[int, int]]) -> Tensor:
        """Return the embedding after all `edges` are added, shape `(1, embedding_dim)`."""
        if not edges or not self._post_trainer:
            return view.embedding
        neighborhood = Neighborhood(NEW_ENTITY, *torch.tensor(edges).T)
        config = SOLVER_CONFIGS["high"]._replace(num_contested_queries=0)
        mimic = self._post_trainer.mimic_factory.create_mimic(view, neighborhood, len(edges), config)
        edge_indices = torch.arange(len(edges), device=self._model.device)
        return mimic.post_train(1, torch.zeros_like(edge_indices), edge_indices)
