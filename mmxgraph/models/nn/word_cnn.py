"""A convolutional text encoder over hashed words."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag, pad

from mmxgraph.core.utils.tokenization import VOCABULARY_SIZE

WORD_DIM = 32
NUM_CHANNELS = 64
KERNEL_SIZE = 3
WORD_DROPOUT = 0.2


class WordCNN(nn.Module):
    """`output_layer(tanh(max_pool(convolution(word_embeddings))))`. The word id 0 is padding or a masked word."""

    def __init__(self, embedding_dim: int) -> None:
        super().__init__()
        self.word_embeddings = nn.Parameter(torch.randn(VOCABULARY_SIZE, WORD_DIM).mul_(0.1))
        self.word_embeddings.data[0] = 0
        self.convolution = nn.Linear(KERNEL_SIZE * WORD_DIM, NUM_CHANNELS)
        self.output_layer = nn.Linear(NUM_CHANNELS, embedding_dim)

    def forward(self, word_ids: Tensor) -> Tensor:
        """Map `(batch_size, max_length)` to `(batch_size, embedding_dim)`. Windows centered on id 0 are skipped."""
        if self.training:
            word_ids = word_ids.masked_fill(torch.rand(word_ids.shape, device=word_ids.device) < WORD_DROPOUT, 0)
        is_word = word_ids > 0
        windows = pad(word_ids, (KERNEL_SIZE // 2, KERNEL_SIZE // 2)).unfold(1, KERNEL_SIZE, 1)[is_word]
        activations = self.convolution(embedding(windows, self.word_embeddings, padding_idx=0).flatten(1))
        word_counts = is_word.sum(1)
        window_indices = torch.arange(len(activations), device=word_ids.device)
        pooled = embedding_bag(window_indices, activations, word_counts.cumsum(0) - word_counts, mode="max")
        embeddings: Tensor = self.output_layer(pooled.tanh())
        return embeddings
