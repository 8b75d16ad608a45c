"""A small network that turns a pair's signals into log-odds.

Match weights cannot simply be added, since fields repeat each other and look-alikes are no random pairs. The network
corrects for that. It knows no word and no column: only what was estimated from the table at hand. Its weights are in
``judges.json``. ``python -m benchmarks.matching.training`` writes such a file. The judge for one table is a blend of
two such runs, since single runs differ in the lists on which they merge too much.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from relatrix_models.data.graph import Doubles, Floats, Ids
from relatrix_models.matching.records.signals import Signal
from relatrix_models.matching.rivals import Sources

Task = Literal["one table", "two tables"]

WEIGHTS_FILE = Path(__file__).with_name("judges.json")
_PAIRS_AT_ONCE = 1 << 14


@dataclass(frozen=True, eq=False)
class Network:
    """One hidden layer of rectifiers."""

    names: list[str]  # of the signals
    ranges: Floats  # (signals, 2): a signal is clipped to what was seen in training
    hidden: Floats  # (signals, units)
    hidden_bias: Floats
    output: Floats
    output_bias: float

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Network":
        ranges = np.array([signal["range"] for signal in stored["signals"].values()], dtype=np.float32)
        hidden = np.array([signal["weights"] for signal in stored["signals"].values()], dtype=np.float32)
        hidden_bias = np.array(stored["hidden_bias"], dtype=np.float32)
        output = np.array(stored["output"], dtype=np.float32)
        return cls(list(stored["signals"]), ranges, hidden, hidden_bias, output, stored["output_bias"])

    def log_odds(self, signals: Iterable[Signal], pair_count: int) -> Doubles:
        """For each pair. A signal that is not given counts as 0, and one that it does not know is ignored."""
        inputs = np.zeros((len(self.names), pair_count), dtype=np.float16)  # which halves the memory
        for name, values in signals:
            if name in self.names:
                position = self.names.index(name)
                inputs[position] = np.clip(values, *self.ranges[position])
        log_odds = np.empty(pair_count)
        for first in range(0, pair_count, _PAIRS_AT_ONCE):
            part = slice(first, first + _PAIRS_AT_ONCE)
            activations = np.maximum(inputs[:, part].T.astype(np.float32) @ self.hidden + self.hidden_bias, 0)
            log_odds[part] = activations @ self.output + self.output_bias
        return log_odds


def task_of(sources: Sources | None) -> Task:
    return "one table" if sources is None else "two tables"


@cache
def load_network(task: Task) -> Network:
    return Network.from_json(json.loads(WEIGHTS_FILE.read_text(encoding="utf-8"))[task])


def judge_pairs(keys: Ids, signals: Iterable[Signal], sources: Sources | None) -> Doubles:
    """The log-odds of each pair, before it competes with others."""
    return load_network(task_of(sources)).log_odds(signals, len(keys))
