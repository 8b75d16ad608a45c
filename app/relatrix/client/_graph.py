"""One graph: its facts, models and questions."""

import io
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Unpack, get_args

from relatrix.client import _files, _imports, _jobs
from relatrix.client._errors import invalid, refused
from relatrix.client._files import File, OnBytes
from relatrix.client._forecast import Forecast
from relatrix.client._inputs import (
    SLOTS,
    DecisionLike,
    EntityLike,
    FactLike,
    Frame,
    ImportOptions,
    Name,
    Query,
    Term,
    TrainOptions,
    asked_rows,
    checked_decisions,
    checked_entities,
    checked_facts,
    each,
    identifier,
    listed_cells,
    listed_names,
    listed_queries,
    new_rows,
    split,
)
from relatrix.client._results import Embeddings, Listing, Results
from relatrix.client._transport import R, Transport
from relatrix.schemas import limits
from relatrix.schemas.cells import Constraint, KnownCell, Prediction
from relatrix.schemas.common import Batch, Failure, Page
from relatrix.schemas.duplicates import NextPairs
from relatrix.schemas.entities import (
    Attribute,
    AttributeKind,
    AttributesDeclared,
    EntitiesDeleted,
    EntitiesWritten,
    EntityDetails,
)
from relatrix.schemas.facts import Declared, Deleted, Entity, Fact, GraphSummary, Kind, Relation, Written
from relatrix.schemas.files import ExportFormat, Imported, Layout
from relatrix.schemas.forecasts import ForecastSummary
from relatrix.schemas.jobs import Discovery, Job, ModelVersion, Side
from relatrix.schemas.lookups import DEFAULT_LIMIT, DEFAULT_MIN_PROBABILITY, LookedUp
from relatrix.schemas.matches import Decided, Decision
from relatrix.schemas.merges import Merge, Merged, Unmerged, UnmergedBatch
from relatrix.schemas.questions import Answers, Equality, Explanation, Similar, Verdict
from relatrix.schemas.rows import pandas_module
from relatrix.schemas.tables import EntityType, TypesDeclared

_KIND = re.compile(r":(?:number|date|category|text|boolean)$")


class Graph:
    """Made by `Client.graph`. Methods that start a job wait for it to succeed, unless given `wait=False`."""

    def __init__(self, transport: Transport, name: str) -> None:
        self.name = identifier(name, "graph")
        self._transport = transport
        self._path = f"/v1/graphs/{name}"

    def summary(self) -> GraphSummary:
        return self._transport.call(GraphSummary, "GET", self._path)

    def configure(self, *, auto_extend: bool | None = None, settle_seconds: float | None = None) -> GraphSummary:
        body = {"auto_extend": auto_extend, "settle_seconds": settle_seconds}
        return self._transport.call(GraphSummary, "PATCH", self._path, body)

    def delete(self) -> None:
        """Delete the graph, with all its facts and models."""
        self._transport.send("DELETE", self._path)

    # Facts

    def add_facts(self, facts: Iterable[FactLike] | Frame, *, holds: bool = True) -> Written:
        """Store any number of facts. All are checked before the first is sent."""
        parts = split(checked_facts(facts), limits.WRITE_FACTS)
        return _summed(self._transport.write(Written, f"{self._path}/facts", "facts", parts, holds=holds))

    def delete_facts(self, facts: Iterable[FactLike] | Frame) -> Deleted:
        parts = split(checked_facts(facts), limits.WRITE_FACTS)
        return _summed(self._transport.write(Deleted, f"{self._path}/facts/delete", "facts", parts))

    def facts(
        self,
        *,
        subject: Name | None = None,
        relation: Name | None = None,
        object: Name | None = None,
        holds: bool | None = None,
        labels: bool = False,
    ) -> Listing[Fact]:
        wanted = {"subject": subject, "relation": relation, "object": object, "holds": holds, "labels": labels or None}
        return self._transport.pages(Page[Fact], f"{self._path}/facts", **wanted)

    def relations(self, *, search: str | None = None) -> Listing[Relation]:
        return self._transport.pages(Page[Relation], f"{self._path}/relations", search=search)

    def declare_relation(
        self, name: Name, *, subject_kind: Kind | None = None, object_kind: Kind | None = None
    ) -> Declared:
        """Say whether a relation's slots hold entities or relations. A kind left out is inferred."""
        body = {"relations": [{"name": name, "subject_kind": subject_kind, "object_kind": object_kind}]}
        return self._transport.call(Declared, "POST", f"{self._path}/relations", body)

    def import_file(
        self,
        source: File | Frame,
        *,
        on_progress: OnBytes | None = None,
        on_job: _jobs.OnJob | None = None,
        **options: Unpack[ImportOptions],
    ) -> Imported:
        """Stream a path, a binary file or a frame to the service. `on_progress` gets the bytes sent so far.

        A large file is imported by a job, which is waited for, and which `on_job` gets. `background` overrules that.
        """
        return _imports.send(self._transport, self.name, source, on_progress, on_job, options)

    def export(
        self,
        destination: File,
        *,
        format: ExportFormat | None = None,
        entities: bool = False,
        layout: Layout | None = None,
        type: Name | None = None,
        fill: bool = False,
        confidence: bool = False,
        as_imported: bool = False,
        on_progress: OnBytes | None = None,
    ) -> int:
        """Stream every fact, or a table of entities, to a path or a binary file, and count the bytes.

        The file's ending implies `format`, and whatever only a table has implies `layout`.
        With `entities`, a jsonl file holds the whole graph. With `as_imported`, a table has its own headings.
        """
        ending = Path(_files.name_of(destination) or "").suffix.lower().removeprefix(".")
        if not format and ending not in ("", *get_args(ExportFormat)):
            raise invalid(f"Cannot export as .{ending}. Use one of these formats: {', '.join(get_args(ExportFormat))}.")
        chosen = format or ending or ("jsonl" if entities else "csv")
        if type is not None or fill or chosen in ("xlsx", "parquet"):
            layout = layout or "table"
        wanted = {
            "entities": entities or None,
            "layout": layout,
            "type": type,
            "fill": fill or None,
            "confidence": confidence or None,
            "as_imported": as_imported or None,
        }
        return self._transport.download(f"{self._path}/export", destination, on_progress, format=chosen, **wanted)

    def to_pandas(self, *, type: Name | None = None, fill: bool = False, confidence: bool = False) -> Any:
        """A pandas DataFrame with a row for each entity, as `export` writes a table. `fill` predicts the blanks."""
        pandas, file = pandas_module(), io.BytesIO()
        self.export(file, format="parquet", type=type, fill=fill, confidence=confidence)
        frame = pandas.read_parquet(file)
        # A heading carries its kind for an import's sake, and a frame has types of its own.
        plain = {heading: _KIND.sub("", heading) for heading in frame.columns}
        return frame.rename(columns={old: new for old, new in plain.items() if new not in plain})

    # Entities

    def add_entities(self, entities: Iterable[EntityLike] | Frame) -> EntitiesWritten:
        """Store any number of entities. What one leaves out stays, and None clears. All are checked first."""
        parts = split(checked_entities(entities), limits.WRITE_ENTITIES)
        return _summed(self._transport.write(EntitiesWritten, f"{self._path}/entities", "entities", parts))

    def delete_entities(self, names: Iterable[Name] | Frame) -> EntitiesDeleted:
        """Remove them with their facts and attributes."""
        parts = split(listed_names(names), limits.WRITE_ENTITIES)
        return _summed(self._transport.write(EntitiesDeleted, f"{self._path}/entities/delete", "names", parts))

    def entity(self, name: Name) -> EntityDetails:
        return self._transport.call(EntityDetails, "GET", f"{self._path}/entity", params={"name": name})

    def entities(
        self, *, search: str | None = None, label: str | None = None, type: Name | None = None
    ) -> Listing[Entity]:
        """`search` is part of a name or label, and `label` a whole label. Neither minds case or accents."""
        return self._transport.pages(Page[Entity], f"{self._path}/entities", search=search, label=label, type=type)

    def attributes(self) -> Listing[Attribute]:
        return self._transport.pages(Page[Attribute], f"{self._path}/attributes")

    def constraints(self, type: Name | None = None) -> Listing[Constraint]:
        """What holds in each table, or in that of one type: formulas, dependencies, conditions, ranges and formats."""
        return self._transport.pages(Page[Constraint], f"{self._path}/constraints", type=type)

    def declare_attributes(self, kinds: Mapping[str, AttributeKind | None]) -> AttributesDeclared:
        """A kind that is None is inferred again."""
        body = {"attributes": [{"name": name, "kind": kind} for name, kind in kinds.items()]}
        return self._transport.call(AttributesDeclared, "POST", f"{self._path}/attributes", body)

    # Forecasts

    def types(self) -> Listing[EntityType]:
        """Each with the time that makes its rows events, if it has one."""
        return self._transport.pages(Page[EntityType], f"{self._path}/types")

    def declare_times(self, times: Mapping[str, str | None]) -> TypesDeclared:
        """The attribute that dates each type's rows. One that is None is inferred again."""
        body = {"types": [{"name": name, "time": time} for name, time in times.items()]}
        return self._transport.call(TypesDeclared, "POST", f"{self._path}/types", body)

    def forecast(self, name: str) -> Forecast:
        """The forecast of this name, which its `fit` makes."""
        return Forecast(self._transport, self._path, name)

    def forecasts(self) -> Listing[ForecastSummary]:
        return self._transport.pages(Page[ForecastSummary], f"{self._path}/forecasts")

    # One thing under several names

    def add_matches(self, pairs: Iterable[DecisionLike] | Frame) -> Decided:
        """Store decisions `(left, right, same)`, where None withdraws one. The next search for duplicates obeys."""
        parts = split(checked_decisions(pairs), limits.WRITE_PAIRS)
        return _summed(self._transport.write(Decided, f"{self._path}/matches", "pairs", parts))

    def matches(self, *, name: Name | None = None, same: bool | None = None) -> Listing[Decision]:
        """The stored decisions, oldest first."""
        return self._transport.pages(Page[Decision], f"{self._path}/matches", name=name, same=same)

    def next_matches(
        self, *, limit: int = 10, type: Name | None = None, between: Sequence[Name] | None = None
    ) -> NextPairs:
        """The undecided pairs that would teach the most, from the last such search for duplicates."""
        wanted = {"limit": limit, "type": type, "between": between}
        return self._transport.call(NextPairs, "GET", f"{self._path}/matches/next", params=wanted)

    def merge(self, merges: Iterable[tuple[Name, Name] | Mapping[str, Any]] | Frame) -> Merged:
        """Make each `(keep, drop)`, in order, or none of them. A `keep` that is new to the graph renames `drop`."""
        body = {"merges": list(each(merges, ("keep", "drop")))}
        return self._transport.call(Merged, "POST", f"{self._path}/merges", body)

    def merge_clusters(self, clusters: Iterable[Iterable[Name]]) -> Merged:
        """Make each list of names one entity, under its first, with each field's best supported value."""
        body = {"clusters": [list(listed_names(cluster)) for cluster in clusters]}
        return self._transport.call(Merged, "POST", f"{self._path}/merges", body)

    def merges(self, *, name: Name | None = None) -> Listing[Merge]:
        """Oldest first. With `name`, only those behind that entity."""
        return self._transport.pages(Page[Merge], f"{self._path}/merges", name=name)

    def undo_merge(self, merge: Merge | int) -> Unmerged:
        """Give each name its own facts and attributes back, including those written under it since."""
        number = identifier(str(merge.id if isinstance(merge, Merge) else merge), "merge")
        return self._transport.call(Unmerged, "DELETE", f"{self._path}/merges/{number}")

    def undo_batch(self, batch: Merged | str) -> UnmergedBatch:
        """Undo all that one call of `merge` or `merge_clusters` merged."""
        wanted = batch.batch if isinstance(batch, Merged) else batch
        if wanted is None:
            raise invalid("That request merged nothing, so it has no batch to undo.")
        return self._transport.call(UnmergedBatch, "DELETE", f"{self._path}/merges", params={"batch": wanted})

    # Jobs and models

    def train(
        self,
        *,
        validation: Iterable[FactLike] | Frame = (),
        wait: bool = True,
        on_progress: _jobs.OnJob | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[TrainOptions],
    ) -> Job:
        """Learn a new model version. With no options, the service chooses them.

        `validation` holds true facts that are not stored, and are like those to be predicted.
        """
        body = {**options, "validation": list(checked_facts(validation))}
        return self._start("train", body, wait=wait, on_progress=on_progress, idempotency_key=idempotency_key)

    def extend(
        self,
        *,
        mode: Literal["frozen", "finetune"] = "frozen",
        seed: int = 0,
        activate: bool = True,
        **job: Unpack[_jobs.JobOptions],
    ) -> Job:
        """Teach the active model the names that arrived after it, as a new version."""
        return self._start("extend", {"mode": mode, "seed": seed, "activate": activate}, **job)

    def evaluate(
        self,
        facts: Iterable[FactLike] | Frame,
        *,
        filter: Iterable[FactLike] | Frame = (),
        side: Side | None = None,
        candidates: Sequence[Name] | None = None,
        where: Mapping[str, Name] | None = None,
        type: Name | None = None,
        model_version: int | None = None,
        **job: Unpack[_jobs.JobOptions],
    ) -> Job:
        """Rank test facts. `filter` holds more true facts, which do not count as wrong answers.

        `side` is the part to rank, by default both. `candidates`, `where` and `type` narrow the answers as in `query`.
        """
        body = {"facts": list(checked_facts(facts)), "filter": list(checked_facts(filter))}
        narrowed = _given(side=side, candidates=candidates, where=where, type=type)
        return self._start("evaluate", {**body, **narrowed, "model_version": model_version}, **job)

    def discover(
        self,
        kind: Discovery,
        *,
        relation: Name | None = None,
        attribute: Name | None = None,
        type: Name | None = None,
        between: Sequence[Name] | None = None,
        many: bool = False,
        limit: int = 100,
        min_probability: float | None = None,
        model_version: int | None = None,
        **job: Unpack[_jobs.JobOptions],
    ) -> Job:
        body = {"kind": kind, "relation": relation, "limit": limit, "model_version": model_version}
        narrowed = _given(
            attribute=attribute, type=type, between=between, many=many or None, min_probability=min_probability
        )
        return self._start("discover", body | narrowed, **job)

    def models(self) -> Listing[ModelVersion]:
        return self._transport.pages(Page[ModelVersion], f"{self._path}/models")

    def model(self, version: int) -> ModelVersion:
        return self._transport.call(ModelVersion, "GET", self._model_path(version))

    def activate_model(self, version: int) -> ModelVersion:
        """Switch or roll back to this version."""
        return self._transport.call(ModelVersion, "POST", f"{self._model_path(version)}/activate")

    def delete_model(self, version: int) -> None:
        self._transport.send("DELETE", self._model_path(version))

    def export_model(self, version: int, destination: File, *, on_progress: OnBytes | None = None) -> int:
        """Stream the version's safetensors file to a path or a binary file, and count the bytes."""
        return self._transport.download(f"{self._model_path(version)}/export", destination, on_progress)

    def embeddings(
        self, *, kind: Kind = "entity", type: Name | None = None, model_version: int | None = None
    ) -> Embeddings:
        """The names that the model has learned from facts, and an array with each one's matrix as a row."""
        import pyarrow.parquet as pq  # slow to load

        wanted, file = _given(kind=kind, type=type, model_version=model_version), io.BytesIO()
        self._transport.download(f"{self._path}/embeddings", file, None, **wanted)
        table = pq.read_table(file)
        vectors = table["vector"].combine_chunks()
        numbers = vectors.flatten().to_numpy(zero_copy_only=False, writable=True)
        return Embeddings(table["name"].to_pylist(), numbers.reshape(-1, vectors.type.list_size))

    # Questions. A batch may be of any length, and an item that fails is a Failure in its place.

    def query(self, **query: Unpack[Query]) -> Answers:
        """Ranked answers for whichever of subject, relation and object is left out."""
        [result] = self.query_many([query])
        if isinstance(result, Failure):
            raise refused(result.error)
        return result

    def query_many(self, queries: Iterable[Query] | Frame, *, model_version: int | None = None) -> Results[Answers]:
        items, path = listed_queries(queries), f"{self._path}/query"
        return self._transport.batch(Batch[Answers], path, "queries", items, queries, model_version=model_version)

    def similar(
        self, name: Name, *, limit: int = 10, type: Name | None = None, model_version: int | None = None
    ) -> Similar:
        """The entities most like this one."""
        params = _given(name=name, limit=limit, type=type, model_version=model_version)
        return self._transport.call(Similar, "GET", f"{self._path}/similar", params=params)

    def check(
        self, facts: Iterable[FactLike] | Frame, *, prior: float = 0.5, model_version: int | None = None
    ) -> Results[Verdict]:
        """How likely each statement is. `prior` is the share of true ones among those that you submit."""
        items, path = each(facts, SLOTS), f"{self._path}/check"
        return self._transport.batch(
            Batch[Verdict], path, "facts", items, facts, prior=prior, model_version=model_version
        )

    def explain(
        self, facts: Iterable[FactLike] | Frame, *, prior: float = 0.5, model_version: int | None = None
    ) -> Results[Explanation]:
        """As `check`, with the stored facts that support each statement."""
        items, path = each(facts, SLOTS), f"{self._path}/explain"
        return self._transport.batch(
            Batch[Explanation], path, "facts", items, facts, prior=prior, model_version=model_version
        )

    def predict(
        self,
        cells: Iterable[tuple[Name, Name] | Mapping[str, Any]] | Frame,
        *,
        known: KnownCell = "first",
        evidence: bool = True,
        model_version: int | None = None,
    ) -> Results[Prediction]:
        """The value of each `(entity, attribute)`. `known="ranked"` predicts even those that are stored.

        A mapping may have `row`, a new row's `type`, `label`, `attributes` and `links`, in place of `entity`.
        """
        options = {"known": known, "evidence": evidence, "model_version": model_version}
        items = listed_cells(cells)
        return self._transport.batch(Batch[Prediction], f"{self._path}/predict", "cells", items, cells, **options)

    def predict_rows(
        self,
        rows: Iterable[Mapping[str, Any]] | Frame,
        attribute: Name,
        *,
        type: Name | None = None,
        label: str | None = None,
        links: Collection[str] = (),
        evidence: bool = True,
        model_version: int | None = None,
    ) -> Results[Prediction]:
        """One attribute of rows that are not stored, and are not stored by this either.

        `label` names the column with each row's label, and `links` those that hold the names of stored entities.
        Every other column is an attribute.
        """
        options = {"evidence": evidence, "model_version": model_version}
        items = [{"row": row, "attribute": attribute} for row in new_rows(rows, type, label, links)]
        return self._transport.batch(Batch[Prediction], f"{self._path}/predict", "cells", items, rows, **options)

    def lookup(
        self,
        rows: Iterable[str | Mapping[str, Any]] | Frame,
        *,
        type: Name | None = None,
        label: str | None = None,
        limit: int = DEFAULT_LIMIT,
        min_probability: float = DEFAULT_MIN_PROBABILITY,
        evidence: bool = True,
    ) -> Results[LookedUp]:
        """Which stored entity each row is, if any. Nothing is stored.

        A row is a label, `{"label": ..., "attributes": {...}}`, a flat dictionary or a row of a frame. In the last two,
        `label` names the column with the label, and every other column is an attribute.
        """
        options = {"type": type, "limit": limit, "min_probability": min_probability, "evidence": evidence}
        if hasattr(rows, "to_frame"):  # a series of labels, whose index the results keep
            rows = rows.to_frame(label or "label")
        items = asked_rows(rows, label)
        return self._transport.batch(Batch[LookedUp], f"{self._path}/lookup", "rows", items, rows, **options)

    def equal(
        self,
        pairs: Iterable[tuple[Term | Name, Term | Name] | Mapping[str, Any]] | Frame,
        *,
        model_version: int | None = None,
    ) -> Results[Equality]:
        """Whether two terms denote the same thing. A term is a name, or `{"subject": ..., "path": [...]}`."""
        items = ({side: _term(term) for side, term in pair.items()} for pair in each(pairs, ("left", "right")))
        path = f"{self._path}/equal"
        return self._transport.batch(Batch[Equality], path, "pairs", items, pairs, model_version=model_version)

    def _start(self, route: str, body: object, **job: Unpack[_jobs.JobOptions]) -> Job:
        return _jobs.start(self._transport, f"{self._path}/{route}", body, **job)

    def _model_path(self, version: int) -> str:
        return f"{self._path}/models/{identifier(str(version), 'model version')}"


def _summed(replies: list[R]) -> R:
    """The replies to the parts of one write, as one: counts are added, and lists joined without repeats."""
    combined: dict[str, object] = {}
    for name in type(replies[0]).model_fields.keys() - {"revision"}:
        values = [getattr(reply, name) for reply in replies]
        if isinstance(values[0], list):
            items = [item for value in values for item in value]
            combined[name] = [item for place, item in enumerate(items) if item not in items[:place]]
        else:
            combined[name] = sum(values)
    return replies[-1].model_copy(update=combined)


def _given(**options: object) -> dict[str, Any]:
    """Without those left out, which an older service would refuse."""
    return {name: value for name, value in options.items() if value is not None}


def _term(term: object) -> object:
    return term if isinstance(term, Mapping) else {"subject": term}
