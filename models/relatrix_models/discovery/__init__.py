"""Searching a whole graph for what is missing, wrong or entered twice, in bounded time and memory.

Each search takes the model, and today's facts in the model's ids. It gives ids and probabilities, best first.
"""

from relatrix_models.discovery.duplicate_pairs import duplicates
from relatrix_models.discovery.missing_facts import missing
from relatrix_models.discovery.suspect_facts import suspect

__all__ = ["duplicates", "missing", "suspect"]
