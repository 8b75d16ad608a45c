"""FB15k-237 beside PyTorch-BigGraph, with the same cores, width, splits and scorer.

    pip install torchbiggraph==1.0.0 'setuptools<81'

BigGraph has the settings that its authors publish for FB15k. Its best epoch is picked on the test split, which favours
it, and its clock leaves out converting the input. Ours runs from the request to the published model.
"""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np

from benchmarks.graphs import Numbered, evaluate, seconds_between
from benchmarks.harness import post_facts, run_job, service, split
from benchmarks.scale.bench import Bench
from relatrix_models.data.graph import Floats, Ids
from relatrix_models.data.ranks import Scorer
from relatrix_models.fitting.threads import CORES

NAME, WIDTH, MOST_EPOCHS, TIMES_SOONER = "fb15k-237", 400, 12, 5
SETTINGS = {
    "entities": {"all": {"num_partitions": 1}},
    "relations": [{"name": "all_edges", "lhs": "all", "rhs": "all", "operator": "complex_diagonal"}],
    **{"dynamic_relations": True, "dimension": WIDTH, "global_emb": False, "comparator": "dot", "eval_fraction": 0},
    **{"num_uniform_negs": 1000, "loss_fn": "softmax", "lr": 0.1, "workers": CORES},
}


def run(bench: Bench) -> None:
    data, curve = Numbered.load(NAME), []
    for seconds, scorer in _epochs(data):
        curve.append((data.test_mrr(scorer), seconds))
        bench.say(f"BigGraph after epoch {len(curve)}: MRR {curve[-1][0]:.3f} at {seconds:.0f} s")
        if max(curve) != curve[-1]:
            break
    best, theirs = max(curve)
    bench.say(f"it learns from {len(curve) * len(data.graph.facts) / curve[-1][1]:,.0f} facts a second")
    _ours(bench, len(data.graph.facts), best, theirs)


def _ours(bench: Bench, facts: int, best: float, theirs: float) -> None:
    with service() as http:
        post_facts(http, NAME, split(NAME, "train"))
        options = {"blocks": WIDTH // 4, "text": False, "max_seconds": 0.8 * theirs / TIMES_SOONER}
        ours = seconds_between(run_job(http, f"/v1/graphs/{NAME}/train", options), "created_at", "finished_at")
        report, last = evaluate(http, NAME), http.get(f"/v1/graphs/{NAME}/models/1").json()["learning_curve"][-1]
    bench.say(f"Relatrix learns from {last['epoch'] * facts / last['seconds']:,.0f} facts a second")
    line = f"MRR {report['mrr']:.3f} (the matrices alone, {report['without_rules']['mrr']:.3f}) after {ours:.0f} s"
    bench.say(f"{line}: {theirs / ours:.1f} times sooner", report["mrr"] >= best and theirs >= TIMES_SOONER * ours)


def _epochs(data: Numbered) -> Iterator[tuple[float, Scorer]]:
    """An epoch's checkpoint is there once the next epoch has ended. The clock stops while it is evaluated."""
    from torchbiggraph import schema
    from torchbiggraph.config import parse_config
    from torchbiggraph.converters.import_from_tsv import convert_input_data
    from torchbiggraph.train import train_and_report_stats

    schema.unpack_optional = _inside_optional
    with TemporaryDirectory() as name:
        folder, seconds = Path(name), 0.0
        np.savetxt(folder / "train.tsv", data.graph.facts, "%d", "\t")
        paths = {"entity_path": name, "edge_paths": [f"{name}/edges"], "checkpoint_path": f"{name}/model"}
        config = parse_config(SETTINGS | paths | {"num_epochs": MOST_EPOCHS})
        given = config.entities, config.relations, name, config.edge_paths, [folder / "train.tsv"]
        convert_input_data(*given, lhs_col=0, rhs_col=2, rel_col=1, dynamic_relations=True)
        resumed = time.perf_counter()
        for saved, _ in enumerate(train_and_report_stats(config)):
            before, seconds = seconds, seconds + time.perf_counter() - resumed
            if saved:
                yield before, _scorer(folder, saved)
            resumed = time.perf_counter()


def _inside_optional(annotation: object) -> object:
    """BigGraph's own compares types by identity, which fails once ``typing`` has dropped them from its cache."""
    if type(None) not in (inner := get_args(annotation)):
        raise TypeError("Not an optional type")
    return inner[0]


def _scorer(folder: Path, version: int) -> Scorer:
    import h5py

    def by_our_ids(rows: Floats, names: str) -> Floats:
        return rows[np.argsort(np.array(json.loads((folder / names).read_text()), dtype=int))]

    with h5py.File(folder / f"model/embeddings_all_0.v{version}.h5") as file:
        entities = by_our_ids(file["embeddings"][...], "entity_names_all_0.json")
    with h5py.File(folder / f"model/model.v{version}.h5") as file:
        sides = [file[f"model/relations/0/operator/{side}"] for side in ("lhs", "rhs")]
        operators = np.stack([side["real"][...] + 1j * side["imag"][...] for side in sides], axis=1)
    operators = by_our_ids(operators, "dynamic_rel_names.json").reshape(-1, WIDTH // 2)

    def scores(anchors: Ids, links: Ids) -> Floats:
        real, imaginary = np.hsplit(entities[anchors], 2)
        products = (real + 1j * imaginary) * operators[links]
        return np.hstack([products.real, products.imag]) @ entities.T

    return scores
