"""The databases of a scenario, which are read and written only through their own clients."""

from campaign.databases.base import NULL, Database, Rows
from campaign.databases.clickhouse import ClickHouseDatabase
from campaign.databases.databend import DatabendDatabase
from campaign.databases.delta import DeltaFolder
from campaign.databases.falkordb import Graph
from campaign.databases.folders import Bucket, Folder
from campaign.databases.mysql import MySqlDatabase
from campaign.databases.postgres import PostgresDatabase
from campaign.databases.servers import Servers
from campaign.databases.sqlite import SqliteDatabase

__all__ = [
    "NULL",
    "Bucket",
    "ClickHouseDatabase",
    "Database",
    "DatabendDatabase",
    "DeltaFolder",
    "Folder",
    "Graph",
    "MySqlDatabase",
    "PostgresDatabase",
    "Rows",
    "Servers",
    "SqliteDatabase",
]
