"""Which stored entity a row is: keeping a graph's entities searchable, and answering in names."""
