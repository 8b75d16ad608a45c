"""Adding to a model without training it again."""

from relatrix_models.links.extension.extending import Mode, extend

__all__ = ["Mode", "extend"]
