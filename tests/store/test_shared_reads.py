import asyncio

import psycopg
from sqlalchemy import bindparam, column, select, table

from relatrix.store.database import Database
from tests.support.processes import postgresql_database

COUNTERS = table("counters", column("name"), column("value"))
VALUE = select(COUNTERS.c.value).where(COUNTERS.c.name == bindparam("name"))


def test_a_read_sees_every_earlier_write_and_outlives_its_connection(postgresql):
    async def read_while_writing(database, direct):
        reads = []
        for value in range(1, 40):
            direct.execute("UPDATE counters SET value = %s", [value])
            reads += [(value, asyncio.create_task(database.first_on_loop(VALUE, name="a"))) for _ in range(3)]
            for _ in range(value % 5):  # so that the next ones arrive at each stage of this read
                await asyncio.sleep(0)
            if value == 20:
                await reads[0][1]
                direct.execute(
                    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                    "WHERE datname = current_database() AND pid <> pg_backend_pid()"
                )
        assert await database.first_on_loop(VALUE, name="b") is None
        return [(written, (await read)[0]) for written, read in reads]

    with postgresql_database() as url, psycopg.connect(url, autocommit=True) as direct:
        direct.execute("CREATE TABLE counters AS SELECT 'a' AS name, 0 AS value")
        database = Database(url)
        results = asyncio.run(read_while_writing(database, direct))
        database.close()
    assert [(written, seen) for written, seen in results if seen < written] == []
