"""What the stored facts alone say about a question, before any candidate is scored."""

from relatrix_models.links.statistics.graph_statistics import GraphStatistics, probability_of_missing_answer

__all__ = ["GraphStatistics", "probability_of_missing_answer"]
