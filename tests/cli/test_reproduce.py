import json

import pytest
from typer.testing import CliRunner

from relatrix.cli import app
from relatrix.cli.reproduce import TableName, _print
from relatrix_models.papers import runner
from relatrix_models.papers.experiment import Result
from relatrix_models.papers.plot import plot


def test_a_table_is_run_and_drawn(tmp_path):
    arguments = ["--table", "dr-more", "--runs", "1", "--workers", "1", "--json", "--plot", str(tmp_path / "plot.png")]
    result = CliRunner().invoke(app, ["reproduce", *arguments], catch_exceptions=False)
    (table,) = json.loads(result.stdout)["tables"]
    row = next(row for row in table["rows"] if row["row"] == "one bit apart, n = 100")
    assert row["auto"] == {"mean": 100, "runs": [100]}
    assert row["paper"]["mean"] < 50
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_every_table_can_be_named_printed_and_drawn(tmp_path, capsys):
    tables = runner.tables()
    assert list(tables) == list(TableName)
    results = {
        name: [Result(row, {"paper": [1, 2], "auto": [0, 1]}) for row in table.experiments]
        for name, table in tables.items()
    }
    _print(tables["mre-1"], results["mre-1"], 2)
    assert ["Sum", "30.8", "4.5", "1.5"] in [line.split() for line in capsys.readouterr().out.splitlines()]
    plot(tables, results, tmp_path / "plot.svg")
    assert (tmp_path / "plot.svg").read_text().count('<g id="axes_') == 5


@pytest.mark.parametrize(("file", "remedy"), [("plot.txt", ".png"), ("absent/plot.png", "Create")])
def test_a_plot_that_cannot_be_written_is_refused_before_the_work(tmp_path, file, remedy):
    result = CliRunner().invoke(app, ["reproduce", "--plot", str(tmp_path / file)])
    assert result.exit_code == 2
    assert remedy in result.output
