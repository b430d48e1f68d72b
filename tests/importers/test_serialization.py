import json

import pytest

from mmxgraph.importers.serialization import decode_loss, encode_loss
from mmxgraph.models.losses import BCEWithLogitsLoss, CrossEntropyLoss, MarginRankingLoss, SoftplusLoss


@pytest.mark.parametrize(
    ("loss", "stored_text"),
    [
        (CrossEntropyLoss(2.0), '{"name": "softmax", "sharpness": 2.0}'),
        (
            MarginRankingLoss(3.0, 0.5, use_softplus=True),
            '{"name": "margin", "margin": 3.0, "hardness": 0.5, "soft": true}',
        ),
        (SoftplusLoss(3.0, 0.5), '{"name": "logistic", "margin": 3.0, "hardness": 0.5}'),
        (BCEWithLogitsLoss(0.9), '{"name": "binary", "target": 0.9}'),
    ],
)
def test_loss_codec_matches_stored_format(loss, stored_text):
    assert json.dumps(encode_loss(loss)) == stored_text
    assert decode_loss(json.loads(stored_text)) == loss
