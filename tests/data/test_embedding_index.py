import pytest

from mmxgraph.data.embedding_index import EmbeddingIndex


@pytest.fixture
def graph(planted_graph):
    return planted_graph[0]


def test_find_nearest_returns_the_exact_top_k_of_the_candidates(graph, tmp_path):
    resolve = graph.vocabulary.entities.resolve
    candidates = [resolve(f"p{number}") for number in range(10, 40)]
    embeddings = graph.read_embeddings("text", range(graph.metadata.num_entities))
    cosines = embeddings @ embeddings[resolve("p0")]

    index = EmbeddingIndex.open(tmp_path, graph, "text")
    neighbors = index.find_nearest(resolve("p0"), [resolve("hermit"), *candidates], 10)

    assert set(neighbors) < set(candidates)
    assert cosines[neighbors] == pytest.approx(sorted(cosines[candidates], reverse=True)[:10])


def test_find_nearest_for_an_entity_without_an_embedding_is_empty(graph, tmp_path):
    index = EmbeddingIndex.open(tmp_path, graph, "text")
    assert index.find_nearest(graph.vocabulary.entities.resolve("hermit"), range(30), 10) == []


def test_open_with_a_truncated_file_rebuilds_the_file(graph, tmp_path):
    EmbeddingIndex.open(tmp_path, graph, "text")
    (path,) = tmp_path.iterdir()
    content = path.read_bytes()
    path.write_bytes(content[:100])

    EmbeddingIndex.open(tmp_path, graph, "text")

    assert path.read_bytes() == content
