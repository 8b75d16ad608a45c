"""A workbook's zip archive: its parts, their content types and the relationships between them (ECMA-376, part 2)."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple
from urllib.parse import unquote

from lxml import etree

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_RELATIONSHIP_LIST = "http://schemas.openxmlformats.org/package/2006/relationships"
_TYPE_LIST = "http://schemas.openxmlformats.org/package/2006/content-types"
_TYPES_PART = "[Content_Types].xml"
ROOT = ""  # the owner of the archive's own relationships

Element = Any  # lxml has no type annotations


class Relationship(NamedTuple):
    """One part's reference to another."""

    id: str
    kind: str  # the last word of its type, such as `worksheet` or `comments`
    target: str  # a part's name


class Package:
    """The parts of a workbook, by name. Those that are not written keep their bytes and their order."""

    def __init__(self, content: bytes | None = None) -> None:
        """With no content, an empty package."""
        self._parts: dict[str, bytes] = {}
        if content is None:
            types = etree.Element(f"{{{_TYPE_LIST}}}Types", nsmap={None: _TYPE_LIST})
            self.write_xml(_TYPES_PART, types)
            self.declare_extension("rels", "application/vnd.openxmlformats-package.relationships+xml")
            return
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            self._parts = {entry.filename: archive.read(entry) for entry in archive.infolist()}

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def read(self, name: str) -> bytes:
        """A part's bytes."""
        return self._parts[name]

    def write(self, name: str, content: bytes) -> None:
        """Adds a part, or replaces its bytes."""
        self._parts[name] = content

    def read_xml(self, name: str) -> Element:
        """A part's root element. XML entities are not expanded."""
        return etree.fromstring(self._parts[name], etree.XMLParser(resolve_entities=False))

    def write_xml(self, name: str, root: Element) -> None:
        """Adds or replaces a part, given its root element."""
        self._parts[name] = etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True)

    def unused_name(self, pattern: str) -> str:
        """The pattern, such as `xl/comments{}.xml`, with the first number that no part has."""
        taken = {name.lower() for name in self._parts}
        return next(name for name in map(pattern.format, count(1)) if name.lower() not in taken)

    def relationships(self, owner: str) -> list[Relationship]:
        """The references that the part `owner` makes to others."""
        if _relationships_part(owner) not in self._parts:
            return []
        found = []
        for element in self.read_xml(_relationships_part(owner)).iterchildren("{*}Relationship"):
            path = posixpath.join("/", posixpath.dirname(owner), unquote(element.get("Target")))
            kind = element.get("Type").rpartition("/")[2]
            found.append(Relationship(element.get("Id"), kind, posixpath.normpath(path).lstrip("/")))
        return found

    def related_part(self, owner: str, kind: str) -> str | None:
        """The first part of this kind that the owner refers to."""
        targets = (one.target for one in self.relationships(owner) if one.kind == kind)
        return next((target for target in targets if target in self._parts), None)

    def relate(self, owner: str, kind: str, target: str) -> str:
        """Makes the owner refer to a part, and gives the new relationship's id."""
        name = _relationships_part(owner)
        if name in self._parts:
            root = self.read_xml(name)
        else:
            root = etree.Element(f"{{{_RELATIONSHIP_LIST}}}Relationships", nsmap={None: _RELATIONSHIP_LIST})
        taken = {element.get("Id") for element in root}
        new_id = next(f"rId{number}" for number in count(1) if f"rId{number}" not in taken)
        relative = posixpath.relpath(f"/{target}", f"/{posixpath.dirname(owner)}")
        attributes = {"Id": new_id, "Type": f"{RELATIONSHIPS}/{kind}", "Target": relative}
        etree.SubElement(root, f"{{{_RELATIONSHIP_LIST}}}Relationship", attributes)
        self.write_xml(name, root)
        return new_id

    def declare_part(self, name: str, kind: str) -> None:
        """Gives a part the content type of a spreadsheet's `worksheet`, `comments`, `styles` or the like."""
        content_type = f"application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml"
        root = self.read_xml(_TYPES_PART)
        for earlier in root.findall("{*}Override"):
            if earlier.get("PartName") == f"/{name}":
                root.remove(earlier)
        etree.SubElement(root, f"{{{_TYPE_LIST}}}Override", PartName=f"/{name}", ContentType=content_type)
        self.write_xml(_TYPES_PART, root)

    def declare_extension(self, extension: str, content_type: str) -> None:
        """Gives a content type to all parts with this ending, unless they have one."""
        root = self.read_xml(_TYPES_PART)
        if all(element.get("Extension", "").lower() != extension for element in root):
            root.insert(0, root.makeelement(f"{{{_TYPE_LIST}}}Default", Extension=extension, ContentType=content_type))
            self.write_xml(_TYPES_PART, root)

    def to_bytes(self) -> bytes:
        """The package as a zip file."""
        with zipfile.ZipFile(target := io.BytesIO(), "w") as archive:
            self.add_to(archive)
        return target.getvalue()

    def add_to(self, archive: zipfile.ZipFile) -> None:
        """Writes every part into an open zip file."""
        for name, content in self._parts.items():
            archive.writestr(archive_entry(name), content)

    @property
    def workbook_part(self) -> str:
        """The name of the part that lists the sheets."""
        return self.related_part(ROOT, "officeDocument") or "xl/workbook.xml"

    def sheet_parts(self) -> dict[str, str]:
        """Each worksheet's part, by the sheet's name."""
        targets = {one.id: one.target for one in self.relationships(self.workbook_part) if one.kind == "worksheet"}
        sheets = self.read_xml(self.workbook_part).iterfind("{*}sheets/{*}sheet")
        ids = {sheet.get("name"): sheet.get(f"{{{RELATIONSHIPS}}}id") for sheet in sheets}
        return {name: targets[part_id] for name, part_id in ids.items() if targets.get(part_id) in self._parts}


def archive_entry(name: str) -> zipfile.ZipInfo:
    """A zip entry for a part. It has the format's earliest date, so the same parts give the same bytes."""
    entry = zipfile.ZipInfo(name)
    entry.compress_type = zipfile.ZIP_DEFLATED
    return entry


def _relationships_part(owner: str) -> str:
    folder, name = posixpath.split(owner)
    return posixpath.join(folder, "_rels", f"{name}.rels")
