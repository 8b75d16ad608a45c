import io

import pandas as pd
import pytest

from relatrix.client import RelatrixError


def test_a_frame_is_imported_again(graph, tmp_path):
    january = pd.DataFrame({"id": ["C1", "C2", "C3"], "seats": [11, 12, 13]})
    graph.import_file(january, type="customers")
    changes = graph.import_file(january.iloc[:2].assign(seats=[11, 20]), type="customers", mode="replace").changes
    assert (changes.changed, changes.removed) == (1, 1)
    graph.export(copy := tmp_path / "copy.csv", layout="table", type="customers", as_imported=True)
    assert copy.read_text() == "id,seats\nC1,11\nC2,20\n"


def test_a_refused_dry_run_keeps_its_message(graph):
    content = "id,seats\n" + "".join(f"C{row},{'2x' if row == 7 else row}\n" for row in range(30))
    with pytest.raises(RelatrixError, match="'2x'") as refused:
        graph.import_file(io.BytesIO(content.encode()), filename="customers.csv", dry_run=True, on_error="fail")
    assert refused.value.code == "bad_row"
