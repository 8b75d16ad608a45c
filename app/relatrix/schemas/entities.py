"""Entities, with their labels, types and attributes."""

from typing import Literal

AttributeKind = Literal["number", "date", "category", "text"]
