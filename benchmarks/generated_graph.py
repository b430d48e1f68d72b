"""Generates a learnable graph of any size, with ten facts per entity, hubs and precomputed text features."""

import numpy as np
import pyarrow
import pyarrow.csv

TYPE_COUNT = 8
RELATION_COUNT = 40
FACTS_PER_ENTITY = 10
FEATURE_DIM = 128
CLUSTER_SIZE = 25
IN_CLUSTER_SHARE = 0.7  # of facts; the other tails are drawn by popularity
RECIPE = """[facts]
train = ["facts.tsv"]

[maps]
entities = ["entities.tsv"]
used_by_facts = false

[features.text]
files = ["text.npy"]
"""


def sample_power_law(rng, size, count, exponent):
    """Draw `count` integers below `size`, with probabilities proportional to `value ** -exponent`."""
    return (size * rng.random(count) ** (1 / (1 - exponent))).astype(np.int64)


def generate_facts(rng, num_entities):
    """Return heads, relations and tails, shape `(3, num_facts)`."""
    type_size = num_entities // TYPE_COUNT
    facts_per_relation = num_entities * FACTS_PER_ENTITY // RELATION_COUNT
    draw_count = 2 * facts_per_relation  # leaves enough after duplicates are removed
    # A permutation per type makes popularity independent of the clusters.
    popularity_order = rng.permuted(np.tile(np.arange(type_size), (TYPE_COUNT, 1)), axis=1)
    blocks = []
    for relation in range(RELATION_COUNT):
        head_type = relation % TYPE_COUNT
        tail_type = rng.integers(TYPE_COUNT)
        heads = popularity_order[head_type, sample_power_law(rng, type_size, draw_count, 0.3)]
        cluster_tails = heads - heads % CLUSTER_SIZE + sample_power_law(rng, CLUSTER_SIZE, draw_count, 0.5)
        is_in_cluster = rng.random(draw_count) < IN_CLUSTER_SHARE
        popular_tails = popularity_order[tail_type, sample_power_law(rng, type_size, draw_count, 0.7)]
        pairs = np.unique(heads * type_size + np.where(is_in_cluster, cluster_tails, popular_tails))
        heads, tails = np.divmod(rng.permutation(pairs)[:facts_per_relation], type_size)
        blocks.append([head_type * type_size + heads, np.full(len(heads), relation), tail_type * type_size + tails])
    return np.concatenate(blocks, axis=1)


def write_tsv(path, columns):
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    pyarrow.csv.write_csv(pyarrow.table(columns), path, options)


def write_generated_graph(directory, num_entities, seed=0):
    """Write the graph unless it exists, and return the path of its recipe. `num_entities` is a multiple of 200."""
    recipe_path = directory / "recipe.toml"
    if recipe_path.exists():
        return recipe_path
    directory.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    heads, relations, tails = generate_facts(rng, num_entities)
    entity_ids = [f"e{index}" for index in range(num_entities)]
    relation_ids = [f"r{index}" for index in range(RELATION_COUNT)]
    to_labels = pyarrow.DictionaryArray.from_arrays
    fact_columns = {
        "head": to_labels(heads, entity_ids),
        "relation": to_labels(relations, relation_ids),
        "tail": to_labels(tails, entity_ids),
    }
    write_tsv(directory / "facts.tsv", fact_columns)
    write_tsv(directory / "entities.tsv", {"id": entity_ids, "index": np.arange(num_entities)})

    type_size = num_entities // TYPE_COUNT
    centers = rng.standard_normal((type_size // CLUSTER_SIZE, FEATURE_DIM), np.float32)
    noise = rng.standard_normal((num_entities, FEATURE_DIM), np.float32)
    np.save(directory / "text.npy", centers[np.arange(num_entities) % type_size // CLUSTER_SIZE] + noise)
    recipe_path.write_text(RECIPE)
    return recipe_path
