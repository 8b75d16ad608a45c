"""Wide tables and SQLite files, in which a row is an entity. Start at `reader.read_entities`.

The steps for a sheet: find the `header`, copy the `body` to a `spool` while each column gets a `profile`, leave out the
`footer`, assign the `roles`, choose each column's `spelling`, resolve the `links`, and run the `checks`.
A column's *place* is its index in its table, from 0.
"""
