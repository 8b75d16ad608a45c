"""Finding and mending errors with no rules and no labels. See docs/cleaning.md."""
