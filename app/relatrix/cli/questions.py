"""Commands that ask a graph something: ask, similar, check, explain and equal."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from relatrix.cli import options, output
from relatrix.cli.compound_questions import build_question, list_ends, rename_ends
from relatrix.cli.labels import trying_labels
from relatrix.cli.reading import read_local_facts, reads_files
from relatrix.cli.running import ExitCode, complain, connected
from relatrix.client import DEFAULT_URL, Failure, Graph, RelatrixError
from relatrix.schemas.questions import Answer, Answers, Equality, FromModel, Known, Verdict

Reply = TypeVar("Reply", bound=FromModel)

Prior = Annotated[float, typer.Option(help="The share of true statements among those that you check.")]
_STATEMENT = "SUBJECT RELATION OBJECT"
_PART = "SUBJECT,RELATION,OBJECT"


def ask(
    graph: options.GraphName,
    subject: Annotated[str | None, typer.Option("--subject", "-s", help="The fact's subject.")] = None,
    relation: Annotated[str | None, typer.Option("--relation", "-r", help="The fact's relation.")] = None,
    object: Annotated[str | None, typer.Option("--object", "-o", help="The fact's object.")] = None,
    path: Annotated[
        list[str] | None,
        typer.Option("--path", "-p", help="One hop, in place of --relation. Repeat it; `^r` goes backwards."),
    ] = None,
    all_of: Annotated[
        list[str] | None,
        typer.Option(
            metavar=_PART,
            help="A fact that answers must fit, with `?` in their place, or a part as JSON. Repeat it. "
            "Several relations make a path.",
        ),
    ] = None,
    any_of: Annotated[
        list[str] | None, typer.Option(metavar=_PART, help="Repeat it: answers must fit at least one of these.")
    ] = None,
    negated: Annotated[
        list[str] | None, typer.Option("--not", metavar=_PART, help="A fact that answers must not fit. Repeat it.")
    ] = None,
    conditions: Annotated[
        list[str] | None,
        typer.Option("--condition", help="What answers' attributes must meet, like `age>40`. Repeat it."),
    ] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", help="How many answers.")] = 10,
    known: Annotated[Known, typer.Option(help="Where stored answers go.")] = "first",
    candidates: Annotated[list[str] | None, typer.Option("--candidate", help="Rank only this name. Repeat it.")] = None,
    where: Annotated[
        tuple[str, str] | None, typer.Option(metavar="RELATION OBJECT", help="Only answers with this stored fact.")
    ] = None,
    type: Annotated[str | None, typer.Option(help="Only answers of this type.")] = None,
    model_version: options.Pin = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Give two parts of a fact, and get ranked answers for the third. Or combine several facts and conditions."""
    slots = {"subject": subject, "relation": relation, "object": object, "path": path or None}
    fact = {slot: given for slot, given in slots.items() if given is not None}
    question = build_question(fact, all_of or [], any_of or [], negated or [], conditions or [])
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)
        reply = trying_labels(
            chosen,
            [*list_ends(question), where and where[1], *(candidates or [])],
            lambda named: chosen.query(
                **rename_ends(question, named),
                limit=limit,
                known=known,
                candidates=list(map(named, candidates)) if candidates else None,
                where={"relation": where[0], "object": named(where[1])} if where else None,
                type=type,
                model_version=model_version,
            ),
        )
    _remark([reply])
    if as_json:
        output.print_json(reply)
    else:
        _show_answers(reply)


def _show_answers(reply: Answers) -> None:
    headings = ["Rank", "Answer", "Probability", "Source"]
    if any(answer.via or answer.conditions for answer in reply.answers):
        headings.append("Via")
    rows = []
    for answer in reply.answers:
        source = "stored" if answer.known else "predicted"
        shown = output.named(answer.name, answer.label)
        row = (answer.rank, shown, output.probability(answer.probability), source, _describe_support(answer))
        rows.append(row[: len(headings)])
    output.listing(reply.answers, headings, rows, as_json=False)


def _describe_support(answer: Answer) -> str:
    """The facts and the cells that an answer rests on."""
    support = [f"{output.sentence(hop)} {hop.status}" for hop in answer.via or []]
    for cell in answer.conditions or []:
        owner = "" if cell.entity == answer.name else f"{cell.entity}'s "
        state = "blank" if cell.value is None else f"{cell.value} {'stored' if cell.known else 'predicted'}"
        support.append(f"{owner}{cell.attribute} {state}")
    return "; ".join(support)


def similar(
    graph: options.GraphName,
    name: Annotated[str, typer.Argument(metavar="NAME", help="An entity's name or label.")],
    limit: Annotated[int, typer.Option("--limit", "-n", help="How many answers.")] = 10,
    type: Annotated[str | None, typer.Option(help="Only entities of this type.")] = None,
    model_version: options.Pin = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """List the entities most like one."""
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)
        find = partial(chosen.similar, limit=limit, type=type, model_version=model_version)
        reply = trying_labels(chosen, [name], lambda named: find(named(name)))
    _remark([reply])
    if as_json:
        output.print_json(reply)
    else:
        rows = ((one.rank, output.named(one.name, one.label), one.score) for one in reply.answers)
        output.listing(reply.answers, ("Rank", "Entity", "Score"), rows, as_json=False)


@reads_files
def check(
    graph: options.GraphName,
    statement: Annotated[tuple[str, str, str] | None, typer.Argument(metavar=_STATEMENT, help="One statement.")] = None,
    file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Check every fact in this file.")
    ] = None,
    prior: Prior = 0.5,
    model_version: options.Pin = None,
    *,
    how: dict[str, Any],
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Say how likely a statement is, or each one in a file."""
    if (statement is None) == (file is None):
        raise typer.BadParameter("Give either a subject, a relation and an object, or --file.")
    with connected(url, key, as_json) as client:
        chosen, alone = client.graph(graph), None
        judge = partial(chosen.check, prior=prior, model_version=model_version)
        results: Sequence[Verdict | Failure]
        if statement:
            alone = _about(chosen, statement, judge)
            facts, results = [statement], [alone]
        elif file:
            facts = [(fact.subject, fact.relation, fact.object) for fact in read_local_facts(file, how)]
            results = judge(facts)
    _remark([result for result in results if not isinstance(result, Failure)])
    if as_json:
        output.print_json(alone or {"facts": facts, "results": results})
    else:
        rows = ((*fact, *_judged(result)) for fact, result in zip(facts, results, strict=True))
        output.table(("Subject", "Relation", "Object", "Verdict", "Probability"), rows)
    failures = [(at, result.error) for at, result in enumerate(results, 1) if isinstance(result, Failure)]
    for at, problem in failures:
        complain(f"Statement {at}: {problem.detail}", problem.code, problem.suggestions, problem.labels)
    if failures:
        raise typer.Exit(ExitCode.REFUSED)


def explain(
    graph: options.GraphName,
    statement: Annotated[tuple[str, str, str], typer.Argument(metavar=_STATEMENT, help="The statement.")],
    prior: Prior = 0.5,
    model_version: options.Pin = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the rules and stored facts that support a statement."""
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)
        reply = _about(chosen, statement, partial(chosen.explain, prior=prior, model_version=model_version))
    _remark([reply])
    if as_json:
        output.print_json(reply)
        return
    output.say(f"({', '.join(statement)}): {_verdict(reply)}, probability {output.plain(reply.probability)}", "bold")
    if not reply.evidence:
        output.say("No stored path or rule supports it.")
    for evidence in reply.evidence:
        output.say("")
        output.say(evidence.rule)
        output.say(f"  confidence {evidence.confidence:.2f}, support {evidence.support:,}", "dim")
        for fact in evidence.facts:
            output.say(f"  {output.sentence(fact)}")


def equal(
    graph: options.GraphName,
    left: Annotated[str, typer.Argument(metavar="LEFT", help="The name that the first term starts from.")],
    right: Annotated[str, typer.Argument(metavar="RIGHT", help="The name that the second term starts from.")],
    left_path: Annotated[list[str] | None, typer.Option(help="A relation to follow from LEFT. Repeat it.")] = None,
    right_path: Annotated[list[str] | None, typer.Option(help="A relation to follow from RIGHT. Repeat it.")] = None,
    model_version: options.Pin = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Say whether two terms denote the same thing."""
    terms = {"left": (left, left_path), "right": (right, right_path)}
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)

        def compare(named: Callable[[str], str]) -> Equality:
            pair = {side: {"subject": named(start), "path": path or None} for side, (start, path) in terms.items()}
            return _only(chosen.equal([pair], model_version=model_version))

        reply = trying_labels(chosen, [left, right], compare)
    _remark([reply])
    verdict = {True: "Equal", False: "Not equal", None: "Unknown"}[reply.equal]
    output.done(f"{verdict}: the probability of equality is {output.plain(reply.probability)}.", reply, as_json)


def _about(graph: Graph, statement: tuple[str, str, str], judge: Callable[..., Sequence[Reply | Failure]]) -> Reply:
    subject, relation, end = statement
    return trying_labels(graph, [subject, end], lambda named: _only(judge([(named(subject), relation, named(end))])))


def _only(results: Sequence[Reply | Failure]) -> Reply:
    [result] = results
    if isinstance(result, Failure):
        error = result.error
        raise RelatrixError(error.code, error.detail, error.status, error.suggestions, labels=error.labels)
    return result


def _remark(replies: Sequence[FromModel]) -> None:
    output.warn(warning for reply in replies for warning in reply.warnings)
    if stale := next((reply for reply in replies if reply.stale and not reply.warnings), None):
        output.tell(f"Note: the facts changed after model {stale.model_version} read them.", "dim")


def _verdict(reply: Verdict) -> str:
    if reply.holds is None:
        return "unknown"
    return f"{'stored as' if reply.known else 'probably'} {'true' if reply.holds else 'false'}"


def _judged(result: Verdict | Failure) -> tuple[object, object]:
    if isinstance(result, Failure):
        return result.error.code, None
    return _verdict(result), output.probability(result.probability)
