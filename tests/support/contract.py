"""What programs may rely on in an OpenAPI document, as lines of text that can be compared between releases.

Run ``python -m tests.support.contract`` to add today's promises to the snapshot. It refuses to drop one.
"""

import json
import tempfile
from pathlib import Path

SNAPSHOT = Path(__file__).parents[1] / "compatibility" / "openapi.txt"
_BOUNDS = {"minimum": 1, "exclusiveMinimum": 1, "minItems": 1, "minLength": 1}
_BOUNDS |= {"maximum": -1, "exclusiveMaximum": -1, "maxItems": -1, "maxLength": -1}


def promises(document):
    """A line that ``offers`` must stay. A line that ``demands`` or ``may be`` must not appear on what exists."""
    lines = set()
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            lines |= {f"{route} | offers scope {operation['x-scope']}"}
            for one in operation.get("parameters", []):
                place = f"{route} {one['in']}.{one['name']}"
                lines |= _of_schema(document, one["schema"], place, sent=True)
                lines |= {f"{route} | demands {one['name']}"} if one.get("required") else set()
            for content in operation.get("requestBody", {}).get("content", {}).values():
                lines |= _of_schema(document, content["schema"], f"{route} body", sent=True)
            for status, response in operation["responses"].items():
                lines |= {f"{route} | offers status {status}"}
                if status.startswith("2") and (content := response.get("content", {}).get("application/json")):
                    lines |= _of_schema(document, content["schema"], f"{route} reply", sent=False)
    return lines


def _of_schema(document, schema, place, sent, within=()):
    """``within`` has the named schemas that lead here. One that holds itself is not spelled out again."""
    if "$ref" in schema:
        name = schema["$ref"].split("/")[-1]
        if name in within:
            return {f"{place} | offers object"}
        return _of_schema(document, document["components"]["schemas"][name], place, sent, (*within, name))
    options = [_of_schema(document, option, place, sent, within) for option in schema.get("anyOf", [])]
    lines = set().union(*options)
    # Where several forms of an object may be sent, a field is demanded only if all of them demand it.
    objects = [option for option in options if sent and f"{place} | offers object" in option]
    for form in objects:
        lines -= {line for line in form - set.intersection(*objects) if line.startswith(f"{place} | demands ")}
    if "items" in schema:
        lines |= _of_schema(document, schema["items"], f"{place}[]", sent, within)
    for name, part in schema.get("properties", {}).items():
        lines |= _of_schema(document, part, f"{place}.{name}", sent, within)
    verbs = [f"offers {value}" for value in schema.get("enum", [])]
    if sent:
        verbs += [f"offers {schema['type']}"] if "type" in schema else []
        verbs += [f"offers default {json.dumps(schema['default'])}"] if schema.get("default") is not None else []
        verbs += [f"demands {name}" for name in schema.get("required", [])]
        verbs += [f"demands {word} {schema[word]}" for word in (*_BOUNDS, "pattern") if word in schema]
    else:
        verbs += [f"may be {schema['type']}"] if "type" in schema else []
        verbs += [f"offers {name}" for name in schema.get("properties", {})]
        verbs += [f"offers always {name}" for name in schema.get("required", [])]
    return lines | {f"{place} | {verb}" for verb in verbs}


def breaks(old, new):
    places = {line.partition(" | ")[0] for line in old}
    gone = [f"no longer: {line}" for line in old - new if " | offers " in line]
    added = [line for line in new - old if " | offers " not in line and line.partition(" | ")[0] in places]
    return sorted(gone + [f"new: {line}" for line in added if not _loosens(line, old)])


def _loosens(line, old):
    start, _, value = line.rpartition(" ")
    direction = _BOUNDS.get(start.rpartition(" ")[2])
    before = [float(one.rpartition(" ")[2]) for one in old if one.startswith(f"{start} ")] if direction else []
    return any(direction * (float(value) - earlier) < 0 for earlier in before)


def recorded():
    return set(SNAPSHOT.read_text().splitlines())


if __name__ == "__main__":
    from tests.support.processes import Server

    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "data", "--no-worker") as server:
        today = promises(server.http.get("/openapi.json").json())
    if SNAPSHOT.exists() and (broken := breaks(recorded(), today)):
        raise SystemExit("\n".join(broken))
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(today)))
