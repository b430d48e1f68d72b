"""Training batches: subgraphs of some queries, all their answers, and a shared sample of negatives."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from mmxgraph.core.graph.triples import MODALITIES, Modality, TripleCodec
from mmxgraph.core.utils.distributed import SINGLE_PROCESS, ProcessGroup
from mmxgraph.core.utils.tensors import add_inverse_triples
from mmxgraph.data.edges import Edges
from mmxgraph.data.feature_store import EmbeddingStore
from mmxgraph.data.pyg import NodeLoader, NodeSampler, NodeSamplerInput, SamplerOutput
from mmxgraph.data.queries import AnswerTable
from mmxgraph.data.triple_store import TripleStore

DEGREE_EXPONENT = 0.75  # Frequent answers are the hardest negatives, so they are sampled more often.
MEAN_SAMPLED_EDGES = 6  # per entity
SHUFFLED_ENTITIES_PER_NEGATIVE = 8  # bounds the amortized cost of shuffling all entities


@dataclass(frozen=True)
class Batch:
    """A batch of queries, with one triple for each of their training answers."""

    entities: Tensor  # (num_batch_entities,), distinct, with the negatives first
    features: dict[Modality, Tensor]  # (num_batch_entities, feature_dim)
    negative_log_weights: Tensor  # (num_negatives,): log of the inverse sampling probability
    anchor_indices: Tensor  # (num_queries,), into `entities`
    relations: Tensor  # (num_queries,)
    query_indices: Tensor  # (num_triples,), into the queries
    answer_indices: Tensor  # (num_triples,), into `entities`
    edges: Edges | None = None

    @property
    def num_negatives(self) -> int:
        return len(self.negative_log_weights)

    def to(self, device: torch.device) -> Batch:
        return Batch(
            entities=self.entities.to(device),
            features={modality: features.to(device) for modality, features in self.features.items()},
            negative_log_weights=self.negative_log_weights.to(device),
            anchor_indices=self.anchor_indices.to(device),
            relations=self.relations.to(device),
            query_indices=self.query_indices.to(device),
            answer_indices=self.answer_indices.to(device),
            edges=None if self.edges is None else self.edges.to(device),
        )


class QuerySampler(NodeSampler):
    """Samples the subgraph of a batch. Seeds are anchors, and their input ids are indices of training queries."""

    def __init__(self, triple_store: TripleStore, num_negatives: int, generator: torch.Generator) -> None:
        num_entities = triple_store.num_entities
        weights = (1.0 + triple_store.degrees) ** DEGREE_EXPONENT
        if num_entities <= num_negatives:  # The softmax is then exact.
            self.sampling_probabilities = torch.ones_like(weights)
        else:
            self.sampling_probabilities = (num_negatives * weights / weights.sum()).clamp(max=1)
        self.answer_source: TripleStore | AnswerTable = triple_store
        self._query_relations = triple_store.training_queries.relations
        self._generator = generator
        self._samples_per_shuffle = 1 + num_entities // (SHUFFLED_ENTITIES_PER_NEGATIVE * num_negatives)
        self._local_indices = torch.full([num_entities], -1)  # reused, so that a batch costs O(batch size)
        self.reset()

    def reset(self) -> None:
        """Make all later negatives depend only on the generator's state."""
        self._negative_samples = self._iter_negative_samples()

    def sample_from_nodes(self, index: NodeSamplerInput) -> SamplerOutput:
        """Return a subgraph whose edges run from a query's index to an answer. `batch` has each query's anchor."""
        answers = self.answer_source.get_answers(index.node, self._query_relations[index.input_id], ["train"])
        negatives = next(self._negative_samples)
        endpoints = torch.cat([index.node, answers.entities]).unique()
        local_indices = self._local_indices
        local_indices.index_fill_(0, endpoints, -1).index_fill_(0, negatives, 0)
        entities = torch.cat([negatives, endpoints[local_indices[endpoints] < 0]])
        local_indices.index_copy_(0, entities, torch.arange(len(entities)))
        return SamplerOutput(
            node=entities,
            row=answers.query_indices,
            col=local_indices[answers.entities],
            edge=None,
            batch=local_indices[index.node],
            num_sampled_nodes=[len(negatives), len(entities) - len(negatives)],
            metadata=(index.input_id, None),
        )

    def _iter_negative_samples(self) -> Iterator[Tensor]:
        """Yield systematic samples, whose size is nearly constant: a bfloat16 product is compiled for each shape.

        A large graph is shuffled less often, so that the cost of a batch does not grow with the graph.
        """
        while True:
            order = torch.randperm(len(self.sampling_probabilities), generator=self._generator)
            cumulative = self.sampling_probabilities[order].double().cumsum(0)
            offsets = torch.rand(self._samples_per_shuffle, generator=self._generator, dtype=torch.float64)
            for offset in offsets.tolist():
                points = torch.arange(offset, float(cumulative[-1]), dtype=torch.float64)
                yield order[torch.searchsorted(cumulative, points, right=True).clamp_(max=len(order) - 1)].unique()


class BatchLoader:
    """Loads batches of the training queries at `query_indices`. Each process gets its shard of every batch."""

    def __init__(
        self,
        triple_store: TripleStore,
        embedding_store: EmbeddingStore,
        query_indices: Tensor,
        *,
        batch_size: int,
        num_negatives: int,
        with_edges: bool = False,
        process_group: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        self._triple_store = triple_store
        self._batch_size = batch_size
        self._with_edges = with_edges
        self._process_group = process_group
        self._anchors = triple_store.training_queries.anchors[query_indices]
        num_triples = int(triple_store.training_queries.answer_counts[query_indices].sum())
        self._num_blocks = math.ceil(num_triples / triple_store.graph.scaling.triples_per_block)
        self._generator = torch.Generator()
        self._sampler = QuerySampler(triple_store, num_negatives, self._generator)
        self._loader = NodeLoader(
            (embedding_store, triple_store),
            self._sampler,
            input_nodes=self._anchors,
            input_id=query_indices,
            filter_per_worker=True,
        )

    def __len__(self) -> int:
        return math.ceil(len(self._anchors) / self._batch_size)

    def iter_epoch(self, seed: int) -> Iterator[Batch | None]:
        """Yield this process's shard of each batch, or None if that shard is empty."""
        order = self._shuffle_queries(seed)
        self._generator.manual_seed(seed + 1 + self._process_group.rank)
        self._sampler.reset()
        batches_per_block = math.ceil(len(self) / max(self._num_blocks, 1))
        for block in order.split(self._batch_size * batches_per_block):
            shards = [batch[self._process_group.shard] for batch in block.split(self._batch_size)]
            self._sampler.answer_source = self._triple_store.prefetch_answers(self._anchors[torch.cat(shards)])
            for shard in shards:
                yield self._load_batch(shard) if len(shard) else None

    def _shuffle_queries(self, seed: int) -> Tensor:
        """Return a permutation. On a large graph it is grouped by random blocks of anchors, each read in one pass."""
        generator = self._generator.manual_seed(seed)
        order = torch.randperm(len(self._anchors), generator=generator)
        if self._num_blocks < 2:
            return order
        entity_blocks = torch.randint(self._num_blocks, [self._triple_store.num_entities], generator=generator)
        return order[entity_blocks[self._anchors[order]].argsort(stable=True)]

    def _load_batch(self, indices: Tensor) -> Batch:
        subgraph = self._loader(indices)
        negatives = subgraph.n_id[: subgraph.num_sampled_nodes[0]]
        query_indices, answer_indices = subgraph.edge_index
        batch = Batch(
            entities=subgraph.n_id,
            features={modality: subgraph[modality] for modality in MODALITIES if modality in subgraph},
            negative_log_weights=-self._sampler.sampling_probabilities[negatives].log(),
            anchor_indices=subgraph.batch,
            relations=self._triple_store.training_queries.relations[subgraph.input_id],
            query_indices=query_indices,
            answer_indices=answer_indices,
        )
        return replace(batch, edges=self._sample_edges(batch)) if self._with_edges else batch

    def _sample_edges(self, batch: Batch) -> Edges:
        """Sample edges of each entity. The batch's triples are excluded, or the model would learn to copy them."""
        store = self._triple_store
        edges = store.get_incident_edges(batch.entities)
        probabilities = MEAN_SAMPLED_EDGES / store.degrees[batch.entities][edges.sources]
        is_sampled = torch.rand(len(probabilities), generator=self._generator) < probabilities
        edges = edges.select(is_sampled.nonzero()[:, 0])

        anchors = batch.entities[batch.anchor_indices[batch.query_indices]]
        triples = torch.stack([anchors, batch.relations[batch.query_indices], batch.entities[batch.answer_indices]], 1)
        codec = TripleCodec(store.num_entities, 2 * store.num_relations)
        target_keys = codec.encode(*add_inverse_triples(triples, store.num_relations).T)
        edge_keys = codec.encode(batch.entities[edges.sources], edges.relations, edges.neighbors)
        return edges.select(~torch.isin(edge_keys, target_keys))
