"""Reading of precomputed text and image features. No feature file can execute code."""

import pickle
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmxgraph.core.errors import DataFormatError, DependencyError, MmxError
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.knowledge_graph import Embeddings, KnowledgeGraph
from mmxgraph.readers.id_maps import key_by_index
from mmxgraph.readers.iris import strip_iri_brackets
from mmxgraph.readers.layout import Layout
from mmxgraph.readers.recipe import FeatureFiles
from mmxgraph.readers.tables.structured import read_json
from mmxgraph.readers.tables.table import read_table

MAX_FEATURE_DIM = 4_096
MAX_FEATURE_FILE_BYTES = 2**34
TOKEN_FEATURE_DIM = 256
MAX_TOKEN_ID = 2**19  # exclusive
NOISE_Z_THRESHOLD = 5

ALLOWED_PICKLE_GLOBALS: dict[str, tuple[str, ...]] = {
    "numpy": ("ndarray", "dtype"),
    "numpy._core.multiarray": ("_reconstruct", "scalar"),
    "numpy._core.numeric": ("_frombuffer",),
    "_codecs": ("encode",),
}


class _Features(NamedTuple):
    ids: Sequence[str]
    vectors: NDArray[Any]  # shape: (len(ids), feature_dim)


class _ArrayUnpickler(pickle.Unpickler):
    """Unpickles NumPy arrays, and rejects every other global."""

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")
        if name not in ALLOWED_PICKLE_GLOBALS.get(module, ()):
            raise pickle.UnpicklingError(f"it references {module}.{name}, and only an array is safe to read")
        target = getattr(import_module(module), name)
        # A pickle can set attributes on the objects that it receives, so NumPy's functions are wrapped.
        return target if isinstance(target, type) else lambda *arguments: target(*arguments)


def read_features(
    layout: Layout, files: FeatureFiles, graph: KnowledgeGraph, mapped_ids: Sequence[str] | None
) -> Embeddings | None:
    """Return unit-length features of the entities that have any, or None if no file matches.

    `mapped_ids` are the entity ids in the order of the data set's id map, if it has one.
    """
    if not (paths := layout.find_all(files.files[:1]) or layout.find_all(files.files[1:])):
        return None
    path = layout.mark_read(paths[0])
    if index_path := layout.find_one(files.index_files):
        layout.mark_read(index_path)
    ids, vectors = _read_feature_file(path, index_path, mapped_ids)
    feature_dim = vectors.shape[1]
    if not 0 < feature_dim <= MAX_FEATURE_DIM:
        raise DataFormatError(f"{path} has {feature_dim:,} dimensions per entity; the limit is {MAX_FEATURE_DIM:,}.")
    if not (is_finite := np.isfinite(vectors).all(1)).all():
        raise DataFormatError(f"{path} has a non-finite value for '{ids[int(is_finite.argmin())]}'.")

    is_present = np.asarray(vectors.any(1))
    if files.noise_means_missing:
        is_noise = _detect_noise_rows(vectors)
        if is_noise.size and is_noise.all():
            graph.warnings.append(f"{path}: every row looks like random numbers, so missing features are not detected.")
        elif is_noise.any():
            is_present &= ~is_noise
            graph.warnings.append(f"{path}: rows of random numbers, which count as missing: {is_noise.sum():,}.")

    index_by_id = {entity.id: index for index, entity in enumerate(graph.entities)}
    row_by_entity = {index_by_id[id_]: row for row, id_ in enumerate(ids) if id_ in index_by_id and is_present[row]}
    if not row_by_entity:
        raise DataFormatError(f"{path} has features for none of the entities. Check that it belongs to this data set.")
    entity_indices = sorted(row_by_entity)
    vectors = vectors[[row_by_entity[index] for index in entity_indices]].astype(np.float32, copy=False)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return Embeddings(EncoderSpec(path.name, size=0, dimensions=feature_dim), entity_indices, vectors)


def _read_feature_file(path: Path, index_path: Path | None, mapped_ids: Sequence[str] | None) -> _Features:
    if path.stat().st_size > MAX_FEATURE_FILE_BYTES:
        raise DataFormatError(f"{path} is larger than the limit of {MAX_FEATURE_FILE_BYTES // 2**30} GiB.")
    try:
        if ".json" in map(str.lower, path.suffixes):
            return _embed_tokens(read_json(path), mapped_ids or [])
        if path.suffix.lower() in (".h5", ".hdf5"):
            return _read_hdf5(path, index_path)
        vectors = np.asarray(_read_array(path))
        vectors = vectors.astype(np.result_type(vectors, np.float32), copy=False).reshape(len(vectors), -1)
    except MmxError:
        raise
    except Exception as error:  # a corrupted file can raise any exception
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise DataFormatError(f"{path} cannot be read as features: {cause}.") from error
    if mapped_ids is not None and len(mapped_ids) != len(vectors):
        raise DataFormatError(f"{path} has {len(vectors):,} rows, but the id map has {len(mapped_ids):,} entities.")
    return _Features(mapped_ids or [*map(str, range(len(vectors)))], vectors)


def _read_array(path: Path) -> Any:
    if path.suffix.lower() in (".pt", ".pth"):
        import torch

        return torch.load(path, "cpu", weights_only=True).detach().float().numpy()
    with path.open("rb") as file:
        return np.load(file) if path.suffix.lower() == ".npy" else _ArrayUnpickler(file).load()


def _read_hdf5(path: Path, index_path: Path | None) -> _Features:
    """Read the mean of each entity's vectors. `index_path` maps ids to HDF5 keys; without it, the keys are the ids."""
    try:
        import h5py
    except ImportError as error:
        raise DependencyError(
            f"Reading {path} requires h5py, which is not installed.",
            hint="In the mmxgraph checkout, run: pip install '.[hdf5]' (the extra mmxgraph[hdf5]).",
        ) from error

    with h5py.File(path, "r") as file:
        # Links and external storage could read other files.
        keys = {key for key in file if isinstance(file.get(key, getlink=True), h5py.HardLink)}
        id_key_pairs: Iterable[Sequence[str]] = ((key, key) for key in keys)
        if index_path:
            id_key_pairs = (row.cells for row in read_table(index_path, ["id", "value"]))
        datasets = {strip_iri_brackets(id_): file[key] for id_, key in id_key_pairs if key in keys}
        if not datasets or any(dataset.external or dataset.is_virtual for dataset in datasets.values()):
            raise ValueError("it contains none of the keys of the index, or stores its data in other files")
        vectors = [dataset[()].reshape(-1, dataset.shape[-1]).mean(0) for dataset in datasets.values()]
        return _Features(list(datasets), np.stack(vectors))


def _embed_tokens(tokens: Mapping[str, Sequence[int]], mapped_ids: Sequence[str]) -> _Features:
    """Embed each bag of token ids by TF-IDF and a fixed random projection. Keys are ids, or indices of the id map."""
    bags = [np.unique(np.array(token_ids, np.int64), return_counts=True) for token_ids in tokens.values()]
    all_token_ids = np.concatenate([token_ids for token_ids, _ in bags])
    if not 0 <= all_token_ids.min() <= all_token_ids.max() < MAX_TOKEN_ID:
        raise ValueError(f"a token id is not between 0 and {MAX_TOKEN_ID - 1:,}")
    idf = np.log1p(len(bags) / np.bincount(all_token_ids).clip(1))
    projection = np.random.RandomState(0).standard_normal((len(idf), TOKEN_FEATURE_DIM)) * idf[:, None]
    id_by_index = {} if tokens.keys() & set(mapped_ids) else key_by_index(mapped_ids)
    ids = [id_by_index.get(key, strip_iri_brackets(key)) for key in tokens]
    return _Features(ids, np.stack([(1 + np.log(counts)) @ projection[token_ids] for token_ids, counts in bags]))


def _detect_noise_rows(vectors: NDArray[Any]) -> NDArray[np.bool_]:
    """Return a mask of the rows whose first, second and fourth moments fit a standard normal distribution."""
    is_noise = np.ones(len(vectors), bool)
    squares = np.square(vectors)
    # The fourth power has a heavy tail, so its threshold is doubled.
    for powers, mean, variance, z_threshold in (
        (vectors, 0, 1, NOISE_Z_THRESHOLD),
        (squares, 1, 2, NOISE_Z_THRESHOLD),
        (np.square(squares), 3, 96, 2 * NOISE_Z_THRESHOLD),
    ):
        is_noise &= np.abs(powers.mean(1) - mean) < z_threshold * np.sqrt(variance / vectors.shape[1])
    # Encoders produce 32-bit values, whereas NumPy draws 64-bit values.
    is_float32: NDArray[np.bool_] = (vectors == vectors.astype(np.float32)).all(1)
    return is_noise if is_float32.all() else is_noise & ~is_float32
