"""Reading a model file of format 1 or 2. These have no outline: each part wrote its own arrays, under its prefix."""

from dataclasses import fields
from typing import Any

from relatrix_models.comparators import Network
from relatrix_models.fitting.storage import Tensors, json_from_tensor, select_prefix
from relatrix_models.links.calibration.calibrated_ranker import Calibration
from relatrix_models.links.calibration.labelled_statements import LabelledStatements
from relatrix_models.links.calibration.logistic import LogisticModel
from relatrix_models.links.calibration.statements import StatementClassifier
from relatrix_models.links.descriptors import DescriptorScheme
from relatrix_models.links.lineage import Lineage
from relatrix_models.matching.network import Duplicates
from relatrix_models.matching.terms import TermEquality
from relatrix_models.upgrade.ranker import read_ranker
from relatrix_models.upgrade.tables import cells_from_format_2

_TOKEN_PATTERN = r"\w\w+"  # the words of format 2's descriptors


def read_model_fields(tensors: Tensors) -> dict[str, Any]:
    """The arguments for a ``Model`` that ranks and predicts as the stored one did."""
    notes = json_from_tensor(tensors["notes"])
    ranker = read_ranker(select_prefix("ranker.", tensors))
    format_1_settings = {"text": True, "blends": bool(ranker.reranker.signals)}
    return {
        "ranker": ranker,
        "calibration": _read_calibration(select_prefix("calibration.", tensors)),
        "terms": TermEquality(_read_network(select_prefix("terms.", tensors))),
        "duplicates": Duplicates(_read_network(select_prefix("duplicates.", tensors))),
        "cells": cells_from_format_2(select_prefix("cells.", tensors)),
        "lineage": _read_lineage(select_prefix("lineage.", tensors)),
        "descriptor_scheme": DescriptorScheme(notes.get("bins", {}), _TOKEN_PATTERN),
        "chosen": format_1_settings | notes["chosen"],
        "reliability": notes["reliability"],
    }


def _read_network(tensors: Tensors) -> Network:
    return Network(*(tensors[part.name] for part in fields(Network)))


def _read_calibration(tensors: Tensors) -> Calibration:
    network = select_prefix("network.", tensors)
    classifier = StatementClassifier(
        LogisticModel(tensors["statements.weights"], tensors["statements.biases"]),
        _read_network(network) if network else None,
    )
    examples = LabelledStatements(
        features=tensors["evidence.features"],
        relations=tensors["evidence.relations"],
        regimes=tensors["evidence.groups"],
        sources=tensors["evidence.sources"],
    )
    return Calibration(LogisticModel(tensors["answers.weights"], tensors["answers.biases"]), classifier, examples)


def _read_lineage(tensors: Tensors) -> Lineage:
    trained_entities, trained_facts = tensors["trained"].tolist()
    return Lineage(
        trained_entities=trained_entities,
        trained_facts=trained_facts,
        changed_facts=tensors["changed"].item(),
        unabsorbed=tensors["unabsorbed"],
        probe_questions=tensors["probe_questions"],
        probe_ranks=tensors["probe_ranks"],
        probe_margins=tensors["probe_margins"],
    )
