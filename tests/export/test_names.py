import numpy as np
import pytest
import torch

from kgtool.demo.run import ENCODER
from kgtool.errors import KgtoolError
from kgtool.export.names import NameEncoder

NAMES = ["Heart failure", "Zed's β-sign", "fever " * 200, "Heart failure", "", "Chest pain"]


def test_vectors_are_the_cls_state_and_are_cached(tmp_path, monkeypatch):
    from transformers import AutoModel, AutoTokenizer

    tokens = AutoTokenizer.from_pretrained(ENCODER)(
        NAMES, padding=True, truncation=True, max_length=64, return_tensors="pt"
    )
    with torch.no_grad():
        expected = AutoModel.from_pretrained(ENCODER)(**tokens).last_hidden_state[:, 0]
    NameEncoder(ENCODER, tmp_path).embed(NAMES[:2])
    encoder = NameEncoder(ENCODER, tmp_path)
    np.testing.assert_allclose(vectors := encoder.embed(NAMES), expected, atol=1e-4)
    assert encoder.revision
    monkeypatch.delattr(NameEncoder, "_load")
    assert np.array_equal(NameEncoder(ENCODER, tmp_path).embed(NAMES[::-1]), vectors[::-1])


def test_no_other_encoder_stands_in_for_a_missing_one(tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(KgtoolError, match="empty could not be loaded"):
        NameEncoder(str(tmp_path / "empty"), tmp_path).embed(["fever"])
