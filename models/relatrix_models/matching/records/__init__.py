"""Finding duplicates by all that is known of entities, with no labelled pairs: index, compare, weigh, cluster."""
