"""Each connector's tables, as a load's scenario makes, changes and reads them."""

import contextlib
from collections.abc import Iterator

from campaign.load.stores.base import Step, Store
from campaign.load.stores.clickhouse import ClickHouseStore
from campaign.load.stores.databend import DatabendStore
from campaign.load.stores.delta import DeltaStore
from campaign.load.stores.files import CsvStore, ParquetFolderStore, ParquetStore
from campaign.load.stores.mysql import MySqlStore
from campaign.load.stores.postgres import PostgresStore
from campaign.load.stores.sql import SqlStore
from campaign.load.stores.sqlite import SqliteStore
from campaign.scenario import Scenario

__all__ = ["STORES", "SqlStore", "Step", "Store", "open_store"]

FORMATS: dict[str, type[Store]] = {
    "csv": CsvStore,
    "parquet": ParquetStore,
    "parquet-folder": ParquetFolderStore,
    "delta": DeltaStore,
}
STORES: dict[str, type[Store]] = {
    "postgres": PostgresStore,
    "clickhouse": ClickHouseStore,
    "clickhouse-25.8": ClickHouseStore,
    "mysql": MySqlStore,
    "mariadb": MySqlStore,
    "sqlite": SqliteStore,
    "databend": DatabendStore,
    **FORMATS,
    **{f"s3-{name}": store for name, store in FORMATS.items()},
}


@contextlib.contextmanager
def open_store(scenario: Scenario, side: str) -> Iterator[Store]:
    connector = scenario.chosen[side]
    system = "minio" if connector.startswith("s3-") else "folder" if connector in FORMATS else connector
    with scenario.servers.database(system, side, scenario.folder) as database:
        database.system = connector
        yield STORES[connector](database)
