"""Searching a whole graph for what is missing, wrong or entered twice, in bounded time and memory.

Each search takes the model, and today's facts in the model's ids. It gives ids and probabilities, best first.
"""

from relatrix_models.discovery.absent import missing
from relatrix_models.discovery.doubtful import suspect
from relatrix_models.discovery.twins import duplicates

__all__ = ["duplicates", "missing", "suspect"]
