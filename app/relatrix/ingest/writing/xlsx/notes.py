"""Notes on cells. A note's text is in the sheet's comments part, and the box that shows it in a VML drawing."""

import re
from collections.abc import Mapping
from itertools import count, islice

from lxml import etree

from relatrix.ingest.writing.xlsx.package import MAIN, RELATIONSHIPS, Element, Package
from relatrix.ingest.writing.xlsx.worksheet import LAST_COLUMN, Position, Worksheet, address, escape_text

_AUTHOR = "Relatrix"
# The schema fixes the order of a sheet's elements. These follow the one that names the drawing.
_AFTER_DRAWING = (
    *("legacyDrawingHF", "drawingHF", "picture", "oleObjects", "controls", "AlternateContent"),
    *("webPublishItems", "tableParts", "extLst"),
)
_IDS_A_BLOCK = 1_024  # each drawing owns whole blocks of shape ids, which it lists in its `idmap`
_BLOCKS = re.compile(rb"""(idmap\b[^>]*?\bdata=["'])([\d, ]*)""")
_NAMESPACES = {
    "v": "urn:schemas-microsoft-com:vml",
    "o": "urn:schemas-microsoft-com:office:office",
    "x": "urn:schemas-microsoft-com:office:excel",
}
_EMPTY_DRAWING = b'<xml><o:shapelayout v:ext="edit"><o:idmap v:ext="edit" data=""/></o:shapelayout></xml>'
_BOX_TYPE_ID = "_x0000_t202"
_BOX_TYPE = (
    f'<v:shapetype id="{_BOX_TYPE_ID}" coordsize="21600,21600" o:spt="202" path="m,l,21600r21600,l21600,xe">'
    '<v:stroke joinstyle="miter"/><v:path gradientshapeok="t" o:connecttype="rect"/></v:shapetype>'
)


def add_notes(package: Package, sheet_part: str, sheet: Worksheet, notes: Mapping[Position, str]) -> None:
    """Where a cell has a note already, the new text follows the old."""
    part = package.related_part(sheet_part, "comments") or _add_comments_part(package, sheet_part)
    root = package.read_xml(part)
    authors = root.find("{*}authors")
    author_id = str(len(authors))
    etree.SubElement(authors, f"{{{MAIN}}}author").text = _AUTHOR
    comments = root.find("{*}commentList")
    earlier = {comment.get("ref"): comment for comment in comments}
    new_positions = []
    for position, note in sorted(notes.items()):
        comment = earlier.get(address(*position))
        if comment is not None:
            _append_text(comment.find("{*}text"), f"\n{note}")
            continue
        comment = etree.SubElement(comments, f"{{{MAIN}}}comment", ref=address(*position), authorId=author_id)
        _append_text(etree.SubElement(comment, f"{{{MAIN}}}text"), note)
        new_positions.append(position)
    package.write_xml(part, root)
    if new_positions:
        _add_boxes(package, _drawing_part(package, sheet_part, sheet), new_positions)


def _add_comments_part(package: Package, sheet_part: str) -> str:
    part = package.unused_name("xl/comments{}.xml")
    package.write_xml(part, etree.fromstring(f'<comments xmlns="{MAIN}"><authors/><commentList/></comments>'))
    package.declare_part(part, "comments")
    package.relate(sheet_part, "comments", part)
    return part


def _append_text(text: Element, addition: str) -> None:
    """A text is either plain, or a list of runs that each have their own font."""
    runs = text.findall("{*}r")
    if runs:
        runs[-1].addnext(text.makeelement(f"{{{MAIN}}}r"))
    holder = text.findall("{*}r")[-1] if runs else text
    plain = holder.find("{*}t")
    if plain is None:
        plain = etree.SubElement(holder, f"{{{MAIN}}}t")
    plain.text = (plain.text or "") + escape_text(addition)
    plain.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")


def _drawing_part(package: Package, sheet_part: str, sheet: Worksheet) -> str:
    """The sheet's VML drawing, which is made if there is none. Check boxes and buttons are drawn there too."""
    if attributes := sheet.find_element("legacyDrawing"):
        return next(one.target for one in package.relationships(sheet_part) if one.id in attributes.values())
    part = package.unused_name("xl/drawings/vmlDrawing{}.vml")
    package.write(part, _EMPTY_DRAWING)
    package.declare_extension("vml", "application/vnd.openxmlformats-officedocument.vmlDrawing")
    drawing_id = package.relate(sheet_part, "vmlDrawing", part)
    sheet.insert_element(
        f'<{sheet.prefix}legacyDrawing xmlns:r="{RELATIONSHIPS}" r:id="{drawing_id}"/>', _AFTER_DRAWING
    )
    return part


def _add_boxes(package: Package, part: str, cells: list[Position]) -> None:
    """The drawing is changed as text, because Excel's own are not always well-formed XML."""
    drawings = b"".join(package.read(name) for name in package if name.lower().endswith(".vml"))
    taken = {int(block) for _, listed in _BLOCKS.findall(drawings) for block in re.findall(rb"\d+", listed)}
    taken |= {int(shape_id) // _IDS_A_BLOCK for shape_id in re.findall(rb"_x0000_s(\d+)", drawings)}
    free_blocks = (block for block in count(1) if block not in taken)
    shape_ids = (block * _IDS_A_BLOCK + offset for block in free_blocks for offset in range(1, _IDS_A_BLOCK))
    new_ids = list(islice(shape_ids, len(cells)))
    new_blocks = ",".join(map(str, sorted({shape_id // _IDS_A_BLOCK for shape_id in new_ids}))).encode()

    drawing = package.read(part)
    drawing = _BLOCKS.sub(lambda found: found[1] + b",".join(filter(None, [found[2], new_blocks])), drawing, count=1)
    for prefix, namespace in _NAMESPACES.items():
        if f"xmlns:{prefix}=".encode() not in drawing:
            drawing = drawing.replace(b"<xml", f'<xml xmlns:{prefix}="{namespace}"'.encode(), 1)
    boxes = [_box(shape_id, *cell) for shape_id, cell in zip(new_ids, cells, strict=True)]
    if _BOX_TYPE_ID.encode() not in drawing:
        boxes.insert(0, _BOX_TYPE)
    end = drawing.rindex(b"</")
    package.write(part, drawing[:end] + "".join(boxes).encode() + drawing[end:])


def _box(shape_id: int, row: int, column: int) -> str:
    """A hidden box to the right of its cell, four columns wide and six rows high."""
    left = min(column + 1, LAST_COLUMN - 4)
    top = max(row - 2, 0)
    return (
        f'<v:shape id="_x0000_s{shape_id}" type="#{_BOX_TYPE_ID}" fillcolor="#ffffe1" o:insetmode="auto" '
        'style="position:absolute;width:192pt;height:90pt;visibility:hidden">'
        '<v:fill color2="#ffffe1"/><v:shadow on="t" color="black" obscured="t"/><v:path o:connecttype="none"/>'
        '<v:textbox style="mso-direction-alt:auto"><div style="text-align:left"/></v:textbox>'
        '<x:ClientData ObjectType="Note"><x:MoveWithCells/><x:SizeWithCells/>'
        f"<x:Anchor>{left}, 15, {top}, 10, {left + 4}, 15, {top + 6}, 4</x:Anchor><x:AutoFill>False</x:AutoFill>"
        f"<x:Row>{row - 1}</x:Row><x:Column>{column}</x:Column></x:ClientData></v:shape>"
    )
