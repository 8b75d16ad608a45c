"""Wide tables and databases, in which a row is an entity: reading them, writing them, and filling their blanks."""
