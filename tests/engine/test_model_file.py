import numpy as np
import pytest

from relatrix.engine import model_file
from relatrix.schemas.common import Refusal


def test_names_too_long_for_the_header_and_strided_tensors_come_back_whole(monkeypatch):
    monkeypatch.setattr(model_file, "_HEADER_ROOM", 20)
    metadata = {"short": ["é"], "long": ["José", '"quoted"', "x" * 30]}
    tensors, read = model_file.decode(model_file.encode({"t": np.arange(6).reshape(2, 3).T}, metadata))
    assert read == metadata
    assert {name: tensor.tolist() for name, tensor in tensors.items()} == {"t": [[0, 3], [1, 4], [2, 5]]}


def test_a_later_format_is_refused():
    with pytest.raises(Refusal, match="later release"):
        model_file.decode(model_file.encode({}, {"format": model_file.FORMAT + 1}))
