"""Opens data sets without Neo4j, for benchmarks of result quality, which can then run on any GPU host."""

import json

import numpy as np

from mmxgraph import NotFoundError
from mmxgraph.core.graph.encoder_spec import decode_encoder_spec, encode_encoder_spec
from mmxgraph.core.graph.knowledge_graph import Embeddings
from mmxgraph.readers.dataset import ReadOptions, read_graph
from mmxgraph.testing.workspace import InMemoryWorkspace


def open_data_set(options, name):
    """Return a workspace on `DATA/name`. Its embeddings are computed once, and cached in float16 in OUTPUT."""
    workspace_path = options.output / "models" / name
    cache_path = options.output / "embeddings" / f"{name}.npz"
    if not cache_path.exists():
        save_embeddings(cache_path, InMemoryWorkspace.from_files(workspace_path, options.data / name).embeddings)
    graph = read_graph(options.data / name, ReadOptions())
    return InMemoryWorkspace(workspace_path, graph, load_embeddings(cache_path))


def ensure_model(workspace, name, model_type="complex", **options):
    """Train the model `name` unless the workspace has it, and return its record."""
    models = workspace.open_session().models
    try:
        return models.find(name)
    except NotFoundError:
        return workspace.train(model_type, name=name, **options).model


def save_embeddings(path, embeddings):
    arrays = {}
    for modality, (encoder, entity_indices, vectors) in embeddings.items():
        arrays[f"{modality}_encoder"] = json.dumps(encode_encoder_spec(encoder))
        arrays[f"{modality}_indices"] = entity_indices
        arrays[f"{modality}_vectors"] = vectors.astype(np.float16)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **arrays)


def load_embeddings(path):
    with np.load(path) as arrays:
        return {
            modality: Embeddings(
                decode_encoder_spec(json.loads(arrays[f"{modality}_encoder"].item())),
                arrays[f"{modality}_indices"].tolist(),
                arrays[f"{modality}_vectors"].astype(np.float32),
            )
            for modality in ("text", "image")
            if f"{modality}_encoder" in arrays
        }
