"""Reading names, labels and descriptions. See docs/text.md."""
