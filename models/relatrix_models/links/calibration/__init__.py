"""From scores to probabilities, for ranked answers and for submitted statements."""
