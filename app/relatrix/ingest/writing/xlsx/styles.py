"""A workbook's cell styles, to which those of marked cells are added."""

from copy import deepcopy

from lxml import etree

from relatrix.ingest.writing.xlsx.package import MAIN, Element, Package

# The ids of two built-in number formats.
GENERAL = "0"
TEXT = "49"
# Positions among the styles below.
PLAIN_STYLE = 0
DATE_STYLE = 1
MOMENT_STYLE = 2
_MARK_COLOUR = "FFFFF2CC"  # a pale yellow, as alpha, red, green and blue
_PLAIN_STYLES = (
    f'<styleSheet xmlns="{MAIN}">'
    '<numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy-mm-dd"/>'
    '<numFmt numFmtId="165" formatCode="yyyy-mm-dd hh:mm:ss"/></numFmts>'
    '<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
    '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
    '<cellXfs count="3"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>'
    '<xf numFmtId="164" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>'
    '<xf numFmtId="165" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
    "</styleSheet>"
)
_RESERVED_FILLS = 2  # Excel takes the first two for none and grey, whatever they say


def _add_plain_styles(package: Package) -> str:
    """For a workbook that has none. Gives the part's name."""
    name = package.unused_name("xl/styles{}.xml") if "xl/styles.xml" in package else "xl/styles.xml"
    package.write_xml(name, etree.fromstring(_PLAIN_STYLES))
    package.declare_part(name, "styles")
    package.relate(package.workbook_part, "styles", name)
    return name


class Styles:
    """A package's cell styles. A style is its position among them. Changes count only after `save`."""

    def __init__(self, package: Package) -> None:
        self._package = package
        self._part = package.related_part(package.workbook_part, "styles") or _add_plain_styles(package)
        self._root = package.read_xml(self._part)
        self._style_list = self._root.find("{*}cellXfs")
        self._styles = self._style_list.findall("{*}xf")
        self._marked: dict[tuple[int, str], int] = {}

        fills = self._root.find("{*}fills")
        while len(fills) < _RESERVED_FILLS:
            _append_fill(fills, "gray125" if len(fills) else "none")
        self._mark_fill = len(fills.findall("{*}fill"))
        etree.SubElement(_append_fill(fills, "solid"), f"{{{MAIN}}}fgColor", rgb=_MARK_COLOUR)

    def number_format(self, style: int) -> str:
        """The id of a style's number format."""
        return str(self._styles[style].get("numFmtId", GENERAL))

    def marked(self, style: int, number_format: str) -> int:
        """The style that is like the given one, but for its number format and the mark's colour."""
        if (style, number_format) not in self._marked:
            new = deepcopy(self._styles[style])
            new.attrib.update({"fillId": str(self._mark_fill), "applyFill": "1"})
            new.attrib.update({"numFmtId": number_format, "applyNumberFormat": "1"})
            self._marked[style, number_format] = len(self._styles)
            self._styles.append(new)
            self._style_list.append(new)
        return self._marked[style, number_format]

    def save(self) -> None:
        """Writes the styles back into the package."""
        self._style_list.set("count", str(len(self._styles)))
        self._package.write_xml(self._part, self._root)


def _append_fill(fills: Element, pattern: str) -> Element:
    """Gives the new fill's pattern."""
    fill = etree.SubElement(fills, f"{{{MAIN}}}fill")
    fills.set("count", str(len(fills)))
    return etree.SubElement(fill, f"{{{MAIN}}}patternFill", patternType=pattern)
