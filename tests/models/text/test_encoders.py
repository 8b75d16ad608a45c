import json

import numpy as np
import pytest
from huggingface_hub import constants

from relatrix_models.text.encoders import encode_by_spelling, fetch, pool, read_pooling_modes

STATES = np.array([[[1, 8], [2, 2], [6, 2]]], dtype=np.float32)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (None, [3, 4]),
        ({"pooling_mode": "mean"}, [3, 4]),
        ({"pooling_mode": "cls"}, [1, 8]),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, [1, 8]),
        ({"pooling_mode": "weightedmean"}, [23 / 6, 3]),
        ({"pooling_mode": ["lasttoken", "max"]}, [6, 2, 6, 8]),
    ],
)
def test_tokens_are_pooled_as_the_model_asks(tmp_path, config, expected):
    if config:
        (tmp_path / "1_Pooling").mkdir()
        (tmp_path / "1_Pooling/config.json").write_text(json.dumps(config))
    pooled = np.hstack([pool(STATES, mode) for mode in read_pooling_modes(tmp_path)])
    assert pooled[0].tolist() == pytest.approx(expected)


def test_an_unknown_pooling_is_not_taken_for_the_mean():
    with pytest.raises(ValueError, match="attention"):
        pool(STATES, "attention")


@pytest.mark.parametrize("place", ["snapshots", ".no_exist"])
def test_a_cache_is_complete_only_once_it_knows_the_pooling(tmp_path, monkeypatch, place):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    model, commit = tmp_path / "models--some--encoder", "a" * 40

    def write(path, text=""):
        (model / path).parent.mkdir(parents=True, exist_ok=True)
        (model / path).write_text(text)

    write("refs/main", commit)
    for file in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        write(f"snapshots/{commit}/{file}")
    with pytest.raises(OSError, match=r"cache|offline"):
        fetch("some/encoder")
    write(f"{place}/{commit}/1_Pooling/config.json")
    assert fetch("some/encoder") == model / "snapshots" / commit


def test_spelling_finds_shared_words_in_any_script():
    noodles, hot_noodles, other = encode_by_spelling(["ก๋วยเตี๋ยว", "ก๋วยเตี๋ยวร้อน", "มะม่วง"])
    assert noodles @ hot_noodles > 0.7 > 0.3 > noodles @ other
