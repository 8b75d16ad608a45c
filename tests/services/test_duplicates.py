import numpy as np
import pytest

from relatrix.engine.duplicates.search import Search
from relatrix.schemas.entities import NewEntity
from relatrix.schemas.jobs import Discover
from relatrix.schemas.matches import NewDecision
from relatrix.services import duplicates, entities, loading, matches
from relatrix.services.context import Service
from relatrix.settings import Settings
from relatrix.store import searches
from relatrix_models.fitting.control import Control


@pytest.mark.parametrize("same", [True, False])
def test_a_search_is_stale_for_a_pair_whose_decision_was_withdrawn(tmp_path, same):
    labels = {"b1": "Copper Pot", "a1": "Copper Kettle", "a2": "Blue Heron Bakery", "b2": "Blue Heron Bakery Ltd"}
    with Service.open(Settings(data_dir=tmp_path)) as service:
        entities.write(service, "g", [NewEntity(name=name, type=name[0], label=labels[name]) for name in labels])
        matches.write(service, "g", [NewDecision(left="a1", right="b1", same=same)])
        view, graph = loading.view(service, "g", None), loading.head(service, "g").id
        request = Discover(kind="duplicates", between=["a", "b"])
        search = Search(view, request, matches.decisions(service, graph, view.snapshot)).run(Control())
        with service.database.writing() as connection:
            searches.put(connection, graph, request.types, **duplicates.row_of(search, view))

        def stale(*names):
            return duplicates.Sameness(service, "g", view)(np.array([*map(view.lookup.name, names)])).stale

        assert not stale("a1", "b1")
        matches.write(service, "g", [NewDecision(left="a1", right="b1", same=None)])
        assert (stale("a1", "b1"), stale("a2", "b2"), stale("a1", "b2")) == (True, False, False)
