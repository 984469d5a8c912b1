"""Alembic runs this file. The transaction is the caller's, so an upgrade is all or nothing."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
