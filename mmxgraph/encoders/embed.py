"""Computation of the embeddings of a graph's entities."""

from collections.abc import Iterator

import torch
from torch import Tensor

from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.core.graph.images import open_image
from mmxgraph.core.graph.knowledge_graph import Embeddings, KnowledgeGraph
from mmxgraph.core.graph.triples import Modality
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.encoders.defaults import IMAGE_ENCODER, TEXT_ENCODER, TEXT_WINDOW_SIZE
from mmxgraph.encoders.feature_extractor import FeatureExtractor
from mmxgraph.encoders.image_ops import combine_image_embeddings
from mmxgraph.encoders.options import EncoderOptions


def embed_entities(
    graph: KnowledgeGraph,
    modality: Modality,
    entity_indices: list[int],
    *,
    options: EncoderOptions,
    stored: EncoderSpec | None,
    device: torch.device,
) -> Embeddings:
    """Encode with `stored` if it is not None. Otherwise pin the encoder that `options` names, or the default."""
    embed = _embed_texts if modality == "text" else _embed_images
    return embed(graph, entity_indices, options, stored, device)


def _embed_texts(
    graph: KnowledgeGraph, indices: list[int], options: EncoderOptions, stored: EncoderSpec | None, device: torch.device
) -> Embeddings:
    with track_progress("Opening the text encoder"):
        if stored:
            encoder = FeatureExtractor({"text": stored}, device=device).text_encoder
        else:
            from mmxgraph.encoders.text import TextEncoder  # transformers takes seconds to import

            encoder = TextEncoder.open_named(options.text_encoder or TEXT_ENCODER, TEXT_WINDOW_SIZE, device)
    texts = [graph.entities[index].text for index in indices]
    return Embeddings(encoder.spec, indices, encoder.encode(texts).numpy())


def _embed_images(
    graph: KnowledgeGraph, indices: list[int], options: EncoderOptions, stored: EncoderSpec | None, device: torch.device
) -> Embeddings:
    with track_progress("Opening the image encoder"):
        if stored:
            encoder = FeatureExtractor({"image": stored}, device=device).image_encoder
        else:
            from mmxgraph.encoders.image import ImageEncoder

            encoder = ImageEncoder.open_named(options.image_encoder or IMAGE_ENCODER, options.image_size, device)
    entities = [graph.entities[index] for index in indices]
    image_counts = [len(entity.images) for entity in entities]

    def iter_pixels() -> Iterator[Tensor]:
        with track_progress("Encoding images", sum(image_counts)) as advance:
            for entity in entities:
                for image in entity.images:
                    yield encoder.preprocess(open_image(graph.image_directory / image)).pixels
                    advance(1)

    embeddings_by_entity = encoder.encode(iter_pixels()).split(image_counts)
    vectors = torch.stack([combine_image_embeddings(embeddings) for embeddings in embeddings_by_entity])
    return Embeddings(encoder.spec, indices, vectors.numpy())
