"""A folder of Delta tables, through delta-rs."""

from pathlib import Path

from campaign.databases.base import NULL, Database, Rows
from testbed import ServerError


class DeltaFolder(Database):
    has_transactions = False

    def __init__(self, folder: Path) -> None:
        self.folder, self.url = folder, f"delta:{folder}/*"

    def select(self, table: str, columns: str) -> Rows:
        import pyarrow as pa
        from deltalake import DeltaTable, QueryBuilder

        if table not in self.tables():
            raise ServerError(f"{table} does not exist")
        query = QueryBuilder().register("t", DeltaTable(self.folder / table)).execute(f"SELECT {columns} FROM t")
        rows = pa.table(query.read_all()).to_pylist()
        return [tuple(NULL if value is None else str(value) for value in row.values()) for row in rows]

    def tables(self) -> set[str]:
        return {commit.parts[-3] for commit in self.folder.glob("*/_delta_log/*.json")}
