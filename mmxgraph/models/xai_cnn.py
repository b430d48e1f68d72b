"""XAI-CNN (IEEE Systems, Man and Cybernetics Magazine, October 2022).

A CNN encodes the text. Structure and text each pass through type projection and graph attention, and a gate blends
them. Training has three stages: TransE, the encoder with a margin loss, and a ConvKB decoder.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize

from mmxgraph.core.graph.triples import Modality
from mmxgraph.data.edges import Edges
from mmxgraph.data.feature_store import EmbeddingStore
from mmxgraph.data.triple_store import TripleStore
from mmxgraph.models import transe
from mmxgraph.models.base import Hyperparameters, LinkPredictor, ModelConfig
from mmxgraph.models.losses import MarginRankingLoss
from mmxgraph.models.nn.attention import AttentionNetwork
from mmxgraph.models.nn.convkb import ConvKBScorer
from mmxgraph.models.nn.functional import compute_l2_distances
from mmxgraph.models.nn.type_projection import TypeProjection, infer_anchor_types
from mmxgraph.models.nn.word_cnn import WordCNN
from mmxgraph.models.optimizers import create_fused_adam
from mmxgraph.models.scorer import EntityInputs, Inspection, Scorer, TrainableScorer, TrainingSchedule

PRETRAINING_SCHEDULE = replace(transe.SCHEDULE, num_epochs=10, min_steps=160)
DISTANCE_SCALE = 10.0  # brings the L2 distances of unit vectors to about their L1 distances
ADVERSARIAL_TEMPERATURE = 1.0
RELATION_INIT_STD = 0.03
LEARNING_RATE = 0.003
ENTITY_LEARNING_RATE = 0.009
WORD_LEARNING_RATE = 0.03
STRUCTURE_DROPOUT = 0.3  # without it, structure fits every triple first, and the CNN learns nothing
GATE_LOGIT_SCALE = 8.0  # a gate's logit spans several units, and shares its learning rate with a unit vector


class EncoderOutput(NamedTuple):
    embeddings: Tensor  # (batch_size, embedding_dim)
    gates: Tensor | None  # (batch_size, embedding_dim): the weight of structure, if there is text too
    attentions: list[Tensor]  # (num_edges,) for each modality, if the encoder uses edges


class XaiCnnEncoder(TrainableScorer):
    """`score = -DISTANCE_SCALE · ‖h + r · W - t‖₂`, over the embeddings `gate · structure + (1 - gate) · text`.

    An entity's parameters are its structure embedding, followed by its gate's logits if the model uses text.
    """

    uses_sparse_gradients = False
    supports_bfloat16 = False
    schedule = TrainingSchedule(num_epochs=4, batch_size=1000, num_negatives=512, min_steps=96)

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.modalities = tuple(config.feature_dims)
        has_structure = "structure" in self.modalities
        self.uses_edges = bool(config.hyperparameters["attention"]) and has_structure
        self.loss = MarginRankingLoss(config.get_float("margin"), ADVERSARIAL_TEMPERATURE)
        self._dim = config.get_int("rank")
        parameter_dim = len(self.modalities) * self._dim if has_structure else 0
        self.base_embeddings = nn.Parameter(torch.zeros(config.num_entities, parameter_dim))
        self.relation_embeddings = nn.Parameter(
            torch.randn(2 * config.num_relations, self._dim).mul_(RELATION_INIT_STD)
        )
        self.relation_transform = nn.Parameter(torch.eye(self._dim))
        self.text_encoder = WordCNN(self._dim) if "text" in self.modalities else None

        def create_type_projection() -> TypeProjection | None:
            return TypeProjection(config.num_relations, self._dim) if config.hyperparameters["types"] else None

        self.attention_networks = nn.ModuleList()
        if self.uses_edges:
            self.attention_networks.extend(
                AttentionNetwork(config.num_entities, self._dim, create_type_projection()) for _ in self.modalities
            )
        # Without messages, the type projection acts on the anchor.
        self.anchor_projection = None if self.uses_edges else create_type_projection()
        self.register_buffer("entity_embeddings", torch.empty(0))

    def prepare_training(self, triple_store: TripleStore, embedding_store: EmbeddingStore) -> Tensor:
        if projections := [module for module in self.modules() if isinstance(module, TypeProjection)]:
            anchor_types = infer_anchor_types(triple_store)
            for projection in projections:
                projection.set_anchor_types(anchor_types)
        return super().prepare_training(triple_store, embedding_store)

    @torch.no_grad()
    def initialize_embeddings(self, pretrained: transe.TransEScorer) -> None:
        """Copy the embeddings of `pretrained`, with the entities centered and scaled to a mean norm of 1."""
        centered_embeddings = pretrained.entity_embeddings - pretrained.entity_embeddings.mean(0)
        mean_norm = centered_embeddings.norm(dim=1).mean()
        self.base_embeddings[:, : self._dim] = centered_embeddings / mean_norm
        self.relation_embeddings.copy_(pretrained.relation_embeddings / mean_norm)

    def compute_translations(self) -> Tensor:
        """Return `r · W` for all relations, shape `(2 * num_relations, embedding_dim)`."""
        return self.relation_embeddings @ self.relation_transform

    def encode_entities(self, indices: Tensor, inputs: EntityInputs, edges: Edges | None = None) -> Tensor:
        cache_indices = indices if self.training else None
        return self._encode_inputs(len(indices), inputs, edges, cache_indices).embeddings

    def inspect_entity(self, inputs: EntityInputs, edges: Edges | None) -> Inspection:
        _, gates, attentions = self._encode_inputs(1, inputs, edges, cache_indices=None)
        gate = None if gates is None else float(gates.mean())
        if not attentions:
            return Inspection(gate, attention=None)
        return Inspection(gate, attentions[0] if gate is None else attentions[1].lerp(attentions[0], gate))

    def encode_queries(self, anchor_embeddings: Tensor, relations: Tensor) -> Tensor:
        if self.anchor_projection:
            anchor_embeddings, expanded_relations = torch.broadcast_tensors(anchor_embeddings, relations[..., None])
            projected = self.anchor_projection(anchor_embeddings.flatten(0, -2), expanded_relations[..., 0].flatten())
            anchor_embeddings = projected.view_as(anchor_embeddings)
        return anchor_embeddings + embedding(relations, self.compute_translations())

    def score_components(self, queries: Tensor, candidates: Tensor) -> list[Tensor]:
        return [compute_l2_distances(queries, candidates) * -DISTANCE_SCALE]

    @torch.no_grad()
    def refresh_entity_embeddings(self, triple_store: TripleStore, embedding_store: EmbeddingStore) -> None:
        if self.uses_edges:
            # Each pass updates the cached inputs of one more attention layer. Those of the first need no edges.
            for needs_edges in (False, True):
                for indices, inputs, edges in self.iter_entity_inputs(triple_store, embedding_store):
                    self._encode_inputs(len(indices), inputs, edges if needs_edges else None, cache_indices=indices)
        super().refresh_entity_embeddings(triple_store, embedding_store)

    def create_optimizer(self) -> torch.optim.Optimizer:
        learning_rates: dict[Tensor, float] = dict.fromkeys(self.parameters(), LEARNING_RATE)
        learning_rates[self.base_embeddings] = ENTITY_LEARNING_RATE
        if self.text_encoder:
            learning_rates[self.text_encoder.word_embeddings] = WORD_LEARNING_RATE
        return create_fused_adam(*((rate, [parameter]) for parameter, rate in learning_rates.items()))

    def _encode_inputs(
        self, batch_size: int, inputs: EntityInputs, edges: Edges | None, cache_indices: Tensor | None
    ) -> EncoderOutput:
        branches = [inputs["structure"][:, : self._dim]] if "structure" in self.modalities else []
        if self.text_encoder:
            branches.append(self.text_encoder(inputs["text"]))
        branches = [branch.expand(batch_size, -1) for branch in branches]
        attentions = []
        for index, network in enumerate(self.attention_networks):
            edges = edges or Edges.create_empty(branches[0].device)
            branches[index], attention = network(branches[index], self.relation_embeddings, edges, cache_indices)
            attentions.append(attention)
        branches = [normalize(branch, dim=1, eps=0.1) for branch in branches]
        if len(branches) == 1:
            return EncoderOutput(branches[0], None, attentions)

        structure_embeddings, text_embeddings = branches
        gates = (GATE_LOGIT_SCALE * inputs["structure"][:, self._dim :]).sigmoid()
        if self.training:
            gates = gates.where(torch.rand(batch_size, 1, device=gates.device) >= STRUCTURE_DROPOUT, 0)
        gates = gates.where(inputs["text"].any(1, keepdim=True), 1)
        return EncoderOutput(text_embeddings.lerp(structure_embeddings, gates), gates, attentions)


class XaiCnnScorer(Scorer):
    """Scores by the ConvKB decoder, or by the encoder if the hyperparameter `decoder` is off.

    An embedding is the encoder's output plus a residual, which the decoder learns from the entity's triples. An
    entity's parameters are the encoder's, followed by that residual.
    """

    supports_inspection = True

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self._config = config
        self.encoder = XaiCnnEncoder(config)
        self.decoder = ConvKBScorer(config) if config.hyperparameters["decoder"] else None
        self.modalities = self.encoder.modalities
        self.uses_edges = self.encoder.uses_edges
        self.loss = self._final_stage.loss
        self.register_buffer("base_embeddings", torch.empty(0))
        self.register_buffer("entity_embeddings", torch.empty(0))

    @property
    def _final_stage(self) -> Scorer:
        return self.decoder or self.encoder

    def iter_training_stages(
        self, triple_store: TripleStore, embedding_store: EmbeddingStore
    ) -> Iterator[TrainableScorer]:
        has_structure = "structure" in self.modalities
        if has_structure:
            pretrained = transe.TransEScorer(self._config, self._config.get_int("rank"), PRETRAINING_SCHEDULE)
            yield pretrained
            self.encoder.initialize_embeddings(pretrained)
        yield self.encoder
        self.base_embeddings = self.encoder.base_embeddings.detach()
        if self.decoder:
            encoder_outputs = self.encoder.entity_embeddings
            self.decoder.entity_embeddings = nn.Parameter(encoder_outputs.clone(), requires_grad=has_structure)
            self.decoder.relation_embeddings = nn.Parameter(self.encoder.compute_translations().detach())
            yield self.decoder
            if has_structure:
                residuals = self.decoder.entity_embeddings.detach() - encoder_outputs
                self.base_embeddings = torch.cat([self.base_embeddings, residuals], 1)
        self.entity_embeddings = self._final_stage.entity_embeddings.detach()

    def encode_entities(self, indices: Tensor, inputs: EntityInputs, edges: Edges | None = None) -> Tensor:
        embeddings = self.encoder.encode_entities(indices, self._remove_residuals(inputs), edges)
        if self.decoder and "structure" in inputs:
            return embeddings + inputs["structure"][:, -embeddings.shape[1] :]
        return embeddings

    def inspect_entity(self, inputs: EntityInputs, edges: Edges | None) -> Inspection:
        return self.encoder.inspect_entity(self._remove_residuals(inputs), edges)

    def encode_queries(self, anchor_embeddings: Tensor, relations: Tensor) -> Tensor:
        return self._final_stage.encode_queries(anchor_embeddings, relations)

    def score_components(self, queries: Tensor, candidates: Tensor) -> list[Tensor]:
        return self._final_stage.score_components(queries, candidates)

    def refresh_entity_embeddings(self, triple_store: TripleStore, embedding_store: EmbeddingStore) -> None:
        residuals = self.entity_embeddings - self.encoder.entity_embeddings
        self.encoder.refresh_entity_embeddings(triple_store, embedding_store)
        self.entity_embeddings = self.encoder.entity_embeddings + residuals

    def _remove_residuals(self, inputs: EntityInputs) -> EntityInputs:
        if "structure" not in inputs:
            return inputs
        return {**inputs, "structure": inputs["structure"][:, : self.encoder.base_embeddings.shape[1]]}


class XaiCnn(LinkPredictor):
    default_hyperparameters: ClassVar[Hyperparameters] = {
        "rank": 100,
        "filters": 4,
        "margin": 4.0,
        "l2": 0.02,
        "types": True,
        "attention": True,
        "decoder": True,
    }
    max_hyperparameters: ClassVar[dict[str, float]] = {"rank": 512, "filters": 64}
    supported_modalities = ("structure", "text")
    uses_word_ids = True

    def build_scorers(self) -> dict[Modality, Scorer]:
        return {self.modalities[0]: XaiCnnScorer(self.config)}
