"""Imports a directory written by PyKEEN's `save_to_directory`. PyKEEN's own code scores and retrains the model."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from mmxgraph.core.errors import DataFormatError, DependencyError, NotFoundError
from mmxgraph.core.utils.files import read_json
from mmxgraph.core.utils.overrides import parse_overrides
from mmxgraph.importers.base import EXPORT_HINT, ImportedWeights, ImportOptions
from mmxgraph.importers.id_maps import read_ids
from mmxgraph.importers.restricted_pickle import SerializedObjectGraph, deserialize_objects, read_pickle
from mmxgraph.models.losses import BCEWithLogitsLoss, CrossEntropyLoss, Loss, MarginRankingLoss, SoftplusLoss
from mmxgraph.readers.tables.table import read_table

PYKEEN_FORMAT = "pykeen"
MODEL_FILE = "trained_model.pkl"
# PyKEEN's defaults. The keys, and "epochs", are the names that `--set` takes and that the weights file stores.
DEFAULT_TRAINING_SETTINGS: dict[str, Any] = {
    "loop": "slcwa",
    "optimizer": "adam",
    "learning_rate": 0.001,
    "batch_size": 256,
    "negatives": 1,
}
TRAINING_CHOICES = {"loop": ("slcwa", "lcwa"), "optimizer": ("adam", "adamw", "adamax", "adagrad", "sgd")}
NUM_CHECKED_CANDIDATES = 16


class PyKeenModel(nn.Module):
    """Scores by the interaction function of a PyKEEN model, over fixed representations."""

    entities: Tensor  # (num_entities, dim): all representations of each entity, flattened and concatenated

    def __init__(
        self, serialized: SerializedObjectGraph, training_settings: dict[str, Any], retrained_model: Any = None
    ) -> None:
        """Wrap `retrained_model`, or else the model in `serialized`."""
        super().__init__()
        self._serialized = serialized
        self._training_settings = training_settings
        self.model = (retrained_model or self._deserialize_model()).eval()
        with torch.no_grad():
            entity_tables = [representation(indices=None) for representation in self.model.entity_representations]
            self._relation_tables = nn.ParameterList(
                nn.Parameter(representation(indices=None), requires_grad=False)
                for representation in self.model.relation_representations
            )
        self._complex_flags = [table.is_complex() for table in entity_tables]
        real_tables = [torch.view_as_real(table) if table.is_complex() else table for table in entity_tables]
        self._shapes = [table.shape[1:] for table in real_tables]
        flat_tables = [table.detach().reshape(len(table), -1) for table in real_tables]
        self.register_buffer("entities", torch.cat(flat_tables, 1))
        self.predict_with_sigmoid = self.model.predict_with_sigmoid
        self.activation_factor = getattr(self.model.interaction, "num_filters", 1)

    def encode_state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Return the stored spec and tensors."""
        spec = {"format": PYKEEN_FORMAT, "nodes": self._serialized.nodes, "training": self._training_settings}
        return spec, self._serialized.tensors

    @classmethod
    def decode_state(cls, spec: dict[str, Any], tensors: dict[str, Tensor]) -> Self:
        return cls(SerializedObjectGraph(spec["nodes"], tensors), spec["training"])

    def score(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        # With inverse triples, PyKEEN gives relation r the index 2r, and its inverse 2r + 1.
        return self._apply_interaction(heads, 2 * relations if self.model.use_inverse_triples else relations, tails)

    def score_heads(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        if self.model.use_inverse_triples:
            return self._apply_interaction(tails, 2 * relations + 1, heads)
        return self._apply_interaction(heads, relations, tails)

    def retrained(self, triples: Tensor, seed: int) -> PyKeenModel:
        """Train a new model from scratch on `(num_triples, 3)` triples. The caller has seeded torch with `seed`."""
        from pykeen.training import LCWATrainingLoop, SLCWATrainingLoop
        from pykeen.triples import CoreTriplesFactory

        settings = self._training_settings
        model = self._deserialize_model().to(self.entities.device)
        factory = CoreTriplesFactory(triples, model.num_entities, model.num_real_relations, model.use_inverse_triples)
        loop_options = {
            "model": model,
            "triples_factory": factory,
            "automatic_memory_optimization": False,
            "optimizer": settings["optimizer"],
            "optimizer_kwargs": {"lr": settings["learning_rate"]},
        }
        loop = (
            LCWATrainingLoop(**loop_options)
            if settings["loop"] == "lcwa"
            else SLCWATrainingLoop(negative_sampler_kwargs={"num_negs_per_pos": settings["negatives"]}, **loop_options)
        )
        with warnings.catch_warnings(action="ignore"):  # `train` starts by reinitializing the weights
            loop.train(factory, settings["epochs"], settings["batch_size"], use_tqdm=False, pin_memory=False)
        return PyKeenModel(self._serialized, settings, model)

    def _deserialize_model(self) -> Any:
        with warnings.catch_warnings(action="ignore"):  # PyKEEN's dependencies warn at import
            model = deserialize_objects(self._serialized)
        if not hasattr(model, "interaction"):
            raise DataFormatError(f"{MODEL_FILE} holds no PyKEEN model with an interaction function.", hint=EXPORT_HINT)
        return model

    def _apply_interaction(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        interaction = self.model.interaction
        arguments = [
            self._extract_representations(heads, interaction.head_indices),
            self._extract_representations(tails, interaction.tail_indices),
            [table[relations] for table in self._relation_tables],
        ]
        # PyKEEN takes a single representation without a sequence around it.
        h, t, r = (tensors[0] if len(tensors) == 1 else tensors for tensors in arguments)
        scores: Tensor = interaction(h, r, t)
        return scores

    def _extract_representations(self, vectors: Tensor, indices: Sequence[int]) -> list[Tensor]:
        """Split `(..., dim)` rows of `entities` into PyKEEN's representations, and return those at `indices`."""
        representations = []
        flat_parts = vectors.split([shape.numel() for shape in self._shapes], -1)
        for flat_part, shape, is_complex in zip(flat_parts, self._shapes, self._complex_flags, strict=True):
            part = flat_part.reshape(*flat_part.shape[:-1], *shape)
            representations.append(torch.complex(*part.unbind(-1)) if is_complex else part)
        return [representations[index] for index in indices]


def read_pykeen(directory: Path, options: ImportOptions) -> ImportedWeights:
    triples_directory = directory / "training_triples"
    if not triples_directory.is_dir():
        raise NotFoundError(
            f"{directory} has no directory training_triples, which holds the ids.",
            hint="Save the result with save_training=True.",
        )
    defaults = DEFAULT_TRAINING_SETTINGS | {"epochs": _read_epoch_count(directory)}
    settings = parse_overrides(defaults, options.training, "A PyKEEN training", choices=TRAINING_CHOICES)
    serialized = read_pickle(directory / MODEL_FILE)
    try:
        module = PyKeenModel(serialized, settings)
        _check_interaction_scores(module)
    except (AttributeError, RuntimeError, TypeError) as error:
        raise DependencyError(
            f"The installed PyKEEN cannot run the model in {directory}: {error}.",
            hint="Install the version that saved it.",
        ) from error

    no_retraining_reason = _find_no_retraining_reason(module.model, settings["epochs"])
    assumed = [f"{name}={value}" for name, value in DEFAULT_TRAINING_SETTINGS.items() if name not in options.training]
    remarks = []
    if assumed and not no_retraining_reason:
        remarks.append(
            f"PyKEEN does not save how it trained, so `verify` takes its defaults: {', '.join(assumed)}. "
            "Give yours with --set."
        )
    spec, tensors = module.encode_state()
    return ImportedWeights(
        label=f"PyKEEN {type(module.model).__name__}",
        module=module,
        entity_ids=read_ids(triples_directory, "entity"),
        relation_ids=read_ids(triples_directory, "relation"),
        loss=options.build_loss() or _convert_loss(module.model.loss, settings["loop"]),
        no_retraining_reason=no_retraining_reason,
        spec=spec,
        tensors=tensors,
        training_triples=_read_triples(triples_directory / "numeric_triples.tsv.gz"),
        remarks=remarks,
    )


def _read_epoch_count(directory: Path) -> int:
    """Return the early stopper's best epoch, or else the number of epochs, or 0 if neither was saved."""
    path = directory / "results.json"
    results = read_json(path) if path.exists() else {}
    return int(results.get("stopper", {}).get("best_epoch") or len(results.get("losses", [])))


def _find_no_retraining_reason(model: Any, num_epochs: int) -> str | None:
    representations = [*model.entity_representations, *model.relation_representations]
    if any(type(representation).__name__ != "Embedding" for representation in representations):
        return "its representations hold the training graph, so a removed fact would still be read"
    if not num_epochs:
        return "its results.json does not say for how long it was trained. Import it again with --set epochs=N"
    return None


def _convert_loss(loss: Any, training_loop: str) -> Loss | None:
    """Return the equivalent of a PyKEEN loss, if there is one."""
    match type(loss).__name__:
        case "CrossEntropyLoss":
            return CrossEntropyLoss()
        case "InfoNCELoss":
            return CrossEntropyLoss(1 / loss.inverse_softmax_temperature)
        case "MarginRankingLoss" | "SoftMarginRankingLoss" | "PairwiseLogisticLoss":
            return MarginRankingLoss(loss.margin, use_softplus=isinstance(loss.margin_activation, nn.Softplus))
        case "NSSALoss" | "AdversarialBCEWithLogitsLoss":
            return SoftplusLoss(getattr(loss, "margin", 0.0), loss.inverse_softmax_temperature)
        case "SoftplusLoss" | "BCEWithLogitsLoss" | "BCEAfterSigmoidLoss":
            return BCEWithLogitsLoss() if training_loop == "lcwa" else SoftplusLoss()
    return None


def _read_triples(path: Path) -> Tensor:
    triples = []
    for line, cells in read_table(path, ["head", "relation", "tail"]):
        if not all(cell.isdecimal() for cell in cells):
            raise DataFormatError(f"{path}, line {line}: expected three indices, not {cells}. Save the result again.")
        triples.append([*map(int, cells)])
    return torch.tensor(triples, dtype=torch.long).view(-1, 3)


@torch.no_grad()
def _check_interaction_scores(module: PyKeenModel) -> None:
    """Check that `module` reproduces PyKEEN's predictions, since a model class may override its interaction."""
    candidate_indices = torch.arange(min(NUM_CHECKED_CANDIDATES, len(module.entities)))
    anchor = module.entities[None, :1]
    relation = torch.zeros(1, 1, dtype=torch.long)
    candidates = module.entities[None, candidate_indices]
    scores = torch.cat([module.score(anchor, relation, candidates), module.score_heads(candidates, relation, anchor)])
    if module.predict_with_sigmoid:
        scores = scores.sigmoid()

    query = torch.zeros(1, 2, dtype=torch.long)
    expected_tail_scores = module.model.predict_t(query, tails=candidate_indices)
    expected_head_scores = module.model.predict_h(query, heads=candidate_indices)
    expected_scores = torch.cat([expected_tail_scores, expected_head_scores])
    if not torch.allclose(scores, expected_scores, rtol=1e-3, atol=1e-3, equal_nan=True):
        raise DataFormatError(
            "The scores of this PyKEEN model are not those of its interaction function.", hint=EXPORT_HINT
        )
