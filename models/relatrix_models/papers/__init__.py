"""The experiments of both papers. Nothing that learns imports this package."""
