"""Training dense matrices, as in the paper: every step sees the whole graph, so the graph must be small."""
