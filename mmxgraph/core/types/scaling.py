"""Size thresholds and batch sizes that select between the exact and the large-graph code paths."""

import os
from dataclasses import dataclass

import msgspec

from mmxgraph.core.errors import InvalidArgumentError

SCALING_VARIABLE = "MMXGRAPH_SCALING"


@dataclass(frozen=True)
class ScalingConfig:
    """Tests and benchmarks lower these values to run the large-graph code paths on small graphs."""

    # Storage
    min_bulk_import_facts: int = 500_000  # below this, restarting the server costs more than its importer saves
    fact_write_batch_size: int = 20_000
    fact_scan_batch_size: int = 100_000  # mean facts per transaction when the whole graph is read
    query_count_batch_size: int = 500_000  # mean facts per transaction when training queries are counted
    entity_read_batch_size: int = 10_000  # entities per query for their incident facts
    max_cached_facts: int = 20_000_000  # a larger graph is streamed by default

    # Training and evaluation
    triples_per_block: int = 2_000_000  # of the batch loader, counted in both directions
    self_loop_batch_size: int = 5_000
    max_log_partition_pairs: int = 2 * 10**10  # entities times queries; above it, no log-partition is stored
    max_evaluation_scores: int = 2 * 10**9  # entities times queries; above it, evaluation ranks a sample
    min_evaluation_queries: int = 2_000
    evaluation_batch_size: int | None = None  # queries; None selects it by device and entity count
    min_checkpoint_interval: float = 5.0  # seconds
    max_checkpoint_time_share: float = 0.05  # of the training time

    # Explanation
    high_norm_candidate_count: int = 2_048  # always scored exactly, since they dominate the softmax of many queries
    sampled_candidate_count: int = 4_096
    max_rule_walks: int = 10_000  # above it, a rule's groundings are estimated from a sample

    @classmethod
    def from_environment(cls) -> ScalingConfig:
        """Return the defaults, overridden by the JSON object in `MMXGRAPH_SCALING`."""
        value = os.environ.get(SCALING_VARIABLE) or "{}"
        try:
            return msgspec.json.decode(value, type=cls)
        except msgspec.DecodeError as error:
            raise InvalidArgumentError(f"{SCALING_VARIABLE}={value!r} is invalid: {error}.") from error
