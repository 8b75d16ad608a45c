"""Searching a whole graph for what is missing or wrong, in bounded time and memory.

The searches for facts take the model, and today's facts in its ids. They give ids and probabilities, best first.
"""

from relatrix_models.links.discovery.missing_facts import missing
from relatrix_models.links.discovery.suspect_facts import suspect

__all__ = ["missing", "suspect"]
