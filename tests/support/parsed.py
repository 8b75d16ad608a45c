def table_facts(parsed):
    """The facts that a first import of a file's tables would store."""
    for table in parsed.found.tables:
        for names, batch in zip(table.all_names(), table.batches(), strict=True):
            for relation, cells in batch.links.items():
                for row, other in zip(cells.rows.tolist(), cells.names.to_pylist(), strict=True):
                    yield names[row], relation, other
                    if table.both_ways:
                        yield other, relation, names[row]
    for table in parsed.found.join_tables:
        for subjects, objects in table.pairs:
            for subject, other in zip(subjects.to_pylist(), objects.to_pylist(), strict=True):
                yield subject, table.relation, other
