"""What the writers of a source share."""

import random
import re

from campaign.databases import Database, PostgresDatabase
from testbed import ServerError

# What writers meet among themselves, and when their server crashes.
EXPECTED_ERRORS = re.compile(
    "deadlock|lock wait timeout|duplicate|connect|terminating|gone away|shutting down|starting up|definition has changed",
    re.IGNORECASE,
)


def attempt(database: Database, sql: str) -> bool:
    """After a failure it is open whether the statements took effect."""
    try:
        database.sql(sql)
    except ServerError as error:
        if not EXPECTED_ERRORS.search(str(error)):
            raise
        return False
    return True


def pause(database: Database, chance: random.Random, longest: float = 0.03) -> str:
    """A statement for PostgreSQL or MySQL."""
    function = "pg_sleep" if isinstance(database, PostgresDatabase) else "sleep"
    return f"SELECT {function}({chance.uniform(0, longest):.3f})"
