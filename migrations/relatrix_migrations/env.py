"""Alembic's entry point. The service passes in a connection, inside a transaction and a lock of its own."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
with context.begin_transaction():
    context.run_migrations()
