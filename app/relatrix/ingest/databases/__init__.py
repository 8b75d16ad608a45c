"""SQL databases: the rows and keys of a SQLite file, copying a live database into one, and writing a table to one.

`live.copy_database` and `export.write_sql_table` are the entry points. They load SQLAlchemy, which is slow to import.
"""
