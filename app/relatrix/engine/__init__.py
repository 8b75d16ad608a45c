"""Names to ids and back: graphs and model versions in memory, and the answers that they give together."""
