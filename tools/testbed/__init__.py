"""Throw-away database servers on loopback, for the tests, the demo and the benchmark."""

from testbed.clickhouse import ClickHouse
from testbed.postgres import Postgres
from testbed.process import ServerError

__all__ = ["ClickHouse", "Postgres", "ServerError"]
