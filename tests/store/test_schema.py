import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from relatrix.services.context import Service
from relatrix.settings import Settings, StartupError
from relatrix.store.database import Database
from relatrix.store.tables import metadata


def test_the_migrations_give_the_tables_that_the_code_expects(tmp_path, database_url):
    settings = Settings(data_dir=tmp_path, database_url=database_url)
    with Service.open(settings) as service, service.database.reading() as connection:
        ours = {"include_name": lambda name, kind, _: kind != "table" or name in metadata.tables}  # not DBOS's
        assert compare_metadata(MigrationContext.configure(connection, opts=ours), metadata) == []


def test_a_database_from_a_later_release_is_left_alone(tmp_path, database_url):
    settings = Settings(data_dir=tmp_path, database_url=database_url)
    with Service.open(settings) as service, service.database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StartupError, match="later release"), Service.open(settings):
        pass


@pytest.mark.parametrize("url", ["mysql://host/name", "sqlite://", "nonsense"])
def test_an_unusable_database_url_says_what_is_wanted(url):
    with pytest.raises(StartupError, match="postgresql://"):
        Database(url)
