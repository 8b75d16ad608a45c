import numpy as np
import pytest

from relatrix.engine import model_file
from relatrix.store.files import Files


@pytest.fixture(params=["folder", "s3"])
def files(request, tmp_path, monkeypatch):
    if request.param == "folder":
        return Files(str(tmp_path))
    for name, value in request.getfixturevalue("s3")[1].items():
        monkeypatch.setenv(name, value)
    return Files("s3://bucket/relatrix", tmp_path / "mirror")


def test_a_file_too_large_to_copy_in_memory_is_stored_whole_and_removed_whole(files, tmp_path):
    weights = np.arange(model_file._SPOOLED_BYTES // 4, dtype=np.int32)
    data = model_file.encode({"weights": weights}, {"note": "é"})
    assert not isinstance(data, bytes)
    sha256 = files.write("models/job.safetensors", data)
    with files.open_checked("models/job.safetensors", sha256, "the model") as file:
        tensors, metadata = model_file.opened(file)
        assert metadata == {"note": "é"}
        assert np.array_equal(tensors["weights"], weights)

    files.remove("models/job.safetensors")
    files.prune_mirror()
    assert list(tmp_path.glob("mirror/*/*")) == []
