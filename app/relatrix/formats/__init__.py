"""Bytes to facts and back: every file format that the service imports or exports."""

from relatrix.formats.export import MEDIA_TYPES, write_facts
from relatrix.formats.reader import Parsed, read_facts
from relatrix.formats.suspects import case_twins

__all__ = ["MEDIA_TYPES", "Parsed", "case_twins", "read_facts", "write_facts"]
