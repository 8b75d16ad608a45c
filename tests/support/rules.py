"""Checking evidence against a plain recount of its rule."""

import re


def recount(rule, facts):
    """A rule's support and its number of conclusions, where different terms stand for different names."""
    head, *body = re.findall(r"(\S+)\((.+?), (.+?)\)", rule)
    terms = {term for _, *ends in (head, *body) for term in ends}
    bindings = [{term: term.strip('"') for term in terms if term.startswith('"')}]
    for relation, left, right in body:
        pairs = [(subject, end) for subject, name, end in facts if name == relation]
        bindings = [
            bound | {left: subject, right: end}
            for bound in bindings
            for subject, end in pairs
            if (bound.get(left, subject), bound.get(right, end)) == (subject, end)
        ]
    distinct = (bound for bound in bindings if len(set(bound.values())) == len(terms))
    concluded = {(bound[head[1]], head[0], bound[head[2]]) for bound in distinct}
    return len(concluded & set(facts)), len(concluded)


def assert_sound(evidence, statement, facts):
    """Its figures are its rule's, and its facts are stored and make one chain that visits no name twice."""
    support, conclusions = recount(evidence["rule"], facts)
    assert (evidence["support"], evidence["confidence"]) == (support, support / conclusions), evidence
    cited = [(fact["subject"], fact["relation"], fact["object"]) for fact in evidence["facts"]]
    assert set(cited) <= set(facts) - {statement}
    visited = {name for subject, _, end in cited for name in (subject, end)}
    assert len(visited) == len(cited) + 1
    assert {statement[0], statement[2]} <= visited
