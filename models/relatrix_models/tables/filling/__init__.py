"""Filling the blanks that are true gaps, and leaving the others. See docs/cleaning.md."""
