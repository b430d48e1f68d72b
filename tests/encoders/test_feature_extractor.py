import pytest

from mmxgraph.core.errors import InvalidArgumentError, UnsupportedOperationError
from mmxgraph.core.graph.encoder_spec import EncoderSpec
from mmxgraph.encoders.feature_extractor import MAX_TEXT_LENGTH, FeatureExtractor
from tests.encoders.tiny_models import CPU

PRECOMPUTED_SPECS = {"text": EncoderSpec("text.npy", 0, 2), "image": EncoderSpec("image.npy", 0, 3)}


@pytest.fixture
def extractor():
    return FeatureExtractor(PRECOMPUTED_SPECS, device=CPU)


def test_encode_without_input_returns_zeros_and_opens_no_encoder(extractor):
    assert extractor.encode_text("").tolist() == [0, 0]
    assert extractor.encode_images([]).tolist() == [0, 0, 0]


def test_encode_text_with_precomputed_features_raises(extractor):
    with pytest.raises(UnsupportedOperationError, match=r"came from text\.npy"):
        extractor.encode_text("red fox")


def test_encode_text_above_length_limit_raises(extractor):
    with pytest.raises(InvalidArgumentError, match="100,001 characters"):
        extractor.encode_text("x" * (MAX_TEXT_LENGTH + 1))


def test_encode_text_for_word_model_returns_ids_with_masked_word_zero():
    extractor = FeatureExtractor(PRECOMPUTED_SPECS, device=CPU, reads_words=True)
    first_id, masked_id, last_id = extractor.encode_text("Red fox red", [(5, 6)]).tolist()
    assert first_id == last_id != masked_id == 0
