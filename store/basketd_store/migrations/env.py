"""Alembic runs this file. The transaction is the caller's, so a migration happens whole or not at all."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
