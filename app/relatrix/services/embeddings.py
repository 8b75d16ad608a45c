"""Exporting the vectors that a model has learned."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relatrix.schemas.questions import EmbeddingParameters
from relatrix.services import admission, loading
from relatrix.services.context import Service
from relatrix_models.embedding import flat


def export(service: Service, graph: str, wanted: EmbeddingParameters) -> bytes:
    """Under today's names. An entity that had no facts was never learned, so it is left out."""
    view = loading.view(service, graph, wanted.model_version)
    if (loaded := view.loaded) is None:
        raise admission.no_model()
    of_relations, embedding = wanted.kind == "relation", loaded.model.ranker.embedding
    ids = loaded.numbering.space(of_relations).ids
    shown = ~loaded.emptied(view.snapshot)[of_relations] & (of_relations or loaded.model.graph.degrees > 0)
    if wanted.type is not None:
        shown &= np.isin(ids, view.lookup.of_type(wanted.type))
    vectors = flat(embedding.relations if of_relations else embedding.entities)[np.flatnonzero(shown)]
    columns = {
        "name": pa.array([view.snapshot.names[number] for number in ids[shown].tolist()], pa.string()),
        "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
    }
    stamp = {"model_version": str(loaded.version), "stale": str(view.stamp()["stale"]).lower()}
    pq.write_table(pa.table(columns, metadata=stamp), sink := pa.BufferOutputStream(), use_dictionary=False)
    return bytes(sink.getvalue())
