"""Files and databases to facts and entities, and back. It knows nothing of the store or of learning.

Start at `reader.read_facts`. `sources` turns an upload into tables of text. `edges` then reads a row as a fact, or
`tables` as an entity. `graphs` reads graph formats, and `databases` live SQL. All report to a `collector.Collector`.
`export` and `writing` go the other way.
"""
