"""Files that describe graphs. Each reader gives its edges to the one mapping, and its nodes as entities."""
