"""Whether two names stand for one entity, judged by a DR network over what the graph says of each."""
