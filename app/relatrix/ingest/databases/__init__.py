"""SQL databases: the rows and keys of a SQLite file, copying a live database into one, and writing a table to one.

`live.copy_database` and `export.write_sql_table` are the entry points. They load SQLAlchemy, which is slow to import.
"""

import re


def is_url(source: object) -> bool:
    """Whether this names a database by a URL, and not a file. One letter before the colon is a Windows drive."""
    return isinstance(source, str) and re.match(r"[\w+]{2,}://", source) is not None
