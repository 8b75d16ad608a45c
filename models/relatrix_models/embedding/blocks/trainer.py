"""The former place of ``pick_device``, until ``links.fit`` imports it from ``devices``."""

from relatrix_models.embedding.devices import pick_device

__all__ = ["pick_device"]
