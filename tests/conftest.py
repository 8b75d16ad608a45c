import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def reference_data():
    folder = Path(os.environ.get("RELATRIX_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "graphs").is_dir():
        pytest.skip("no reference data: set RELATRIX_TEST_DATA")
    return folder
