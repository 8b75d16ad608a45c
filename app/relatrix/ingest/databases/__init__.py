"""SQL databases: the rows and keys of a SQLite file, copying a live database into one, and writing a table to one."""
