"""The example notebook, run in a real kernel."""

import re

import nbformat
from nbclient import NotebookClient

from tests.support.calls import ROOT


def test_the_notebook_fills_cells_and_matches_records(reference_data, tmp_path, monkeypatch):
    monkeypatch.setenv("PENGUINS", str(reference_data / "tables/penguins.csv"))
    monkeypatch.setenv("CHILDCARE", str(reference_data / "records/childcare/childcare.csv"))
    notebook = nbformat.read(ROOT / "docs/notebook.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit it without outputs"
    checks = "assert frame['sex'].notna().all()\nimport psutil\nassert not psutil.Process().children()"
    notebook.cells.append(nbformat.v4.new_code_cell(checks))

    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = "".join(output.get("text") or output.data.get("text/html", "") for output in outputs)
    assert "<td>flipper_length_mm</td>" in shown
    listings, sites = map(int, re.search(r"(\d+) listings are (\d+) sites", shown).groups())
    assert listings / 5 < sites < listings / 1.5
    assert (tmp_path / "notebook-data/relatrix.db").exists()
