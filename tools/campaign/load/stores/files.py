"""Files of CSV and Parquet in a load, on the disk or in a bucket."""

import contextlib
import random
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from campaign.databases import Folder
from campaign.load.schema import Row, Rows, Table, padded
from campaign.load.stores.arrow import copies, from_arrow, to_arrow
from campaign.load.stores.base import Step, Store
from campaign.load.values import NUL, ONLY_IN_POSTGRES, Cell, family
from testbed import ServerError

PRIVATE = 0o600


class FileStore(Store):
    """A file for each table."""

    database: Folder
    modes = ("create", "append", "replace", "sync")
    lacks = ONLY_IN_POSTGRES | NUL
    barred_from_names = "\\?["  # a path with these is a pattern
    ending: str

    def path(self, table: Table) -> str:
        return f"{self.database.path}/{table.name}{self.ending}"

    def as_source(self, url: str, tables: Sequence[Table]) -> list[str]:
        return [f"{url}/{tables[0].name}{self.ending}"]

    def as_target(self, url: str) -> str:
        return f"{url}/*{self.ending}"

    def parse(self, table: Table, file: Any) -> Any:
        raise NotImplementedError

    def load(self, table: Table, path: str) -> Any:
        """pyarrow asks for an object's size and then for that many bytes. In between, it may be replaced or removed."""
        files = self.database.files
        while True:
            try:
                with files.open_input_stream(path) as file:
                    content = file.read()
            except OSError:
                if not files.get_file_info(path).is_file:
                    raise FileNotFoundError(path) from None
                raise
            if len(content) == files.get_file_info(path).size:
                return self.parse(table, pa.BufferReader(content))

    def arrow(self, table: Table) -> Any:
        """None if it is missing."""
        try:
            return self.load(table, self.path(table))
        except FileNotFoundError:
            return None

    def read(self, table: Table) -> Rows | None:
        try:
            rows = self.arrow(table)
        except (OSError, pa.ArrowException) as error:
            raise ServerError(str(error)) from error
        return None if rows is None else from_arrow(table, rows)

    def count(self, table: Table) -> int:
        return len(self.arrow(table))

    def has_columns(self, table: Table) -> bool:
        return set(self.arrow(table).column_names) == {column.name for column in table.columns}

    def leftovers(self, tables: Sequence[Table]) -> set[str]:
        return {path for path in self.database.listing() if path.endswith(".headrace")}

    @property
    def has_permissions(self) -> bool:
        return not self.database.server and self.ending.startswith(".")

    def adorn(self, table: Table, chance: random.Random, next_stamp: int) -> None:
        if self.has_permissions:
            Path(self.path(table)).chmod(PRIVATE)

    def identity(self, table: Table) -> set[str]:
        return {stat.filemode(Path(self.path(table)).stat().st_mode)} if self.has_permissions else set()

    def exposed(self) -> set[str]:
        shown = set()
        for path in self.leftovers([]) if self.has_permissions else ():
            with contextlib.suppress(FileNotFoundError):
                status = Path(path).stat()
                if status.st_size and stat.S_IMODE(status.st_mode) & ~PRIVATE:
                    shown.add(path)
        return shown


class CsvStore(FileStore):
    ending = ".csv"

    def as_source(self, url: str, tables: Sequence[Table]) -> list[str]:
        columns = ", ".join(f"{self.name(column.name)} {column.type}" for column in tables[0].columns)
        layout = ["--delimiter", ",", "--header", "yes", "--trust-quotes"]
        return [*super().as_source(url, tables), "--declare", columns, *layout]

    def line(self, table: Table, row: Row) -> str:
        def field(type: str, cell: Cell) -> str:
            if cell is None:
                return ""
            return self.name(cell) if family(type) == "text" else f"\\x{cell}" if type == "bytea" else cell

        return ",".join(map(field, (column.type for column in table.columns), padded(row, len(table.columns)))) + "\n"

    def write(self, table: Table, lines: Iterator[str]) -> None:
        header = ",".join(self.name(column.name) for column in table.columns)
        with self.database.files.open_output_stream(self.path(table)) as file:
            file.write(f"{header}\n{''.join(lines)}".encode())

    def fill(self, table: Table, rows: Rows) -> None:
        self.write(table, (self.line(table, row) for row in rows.elements()))

    def multiply(self, table: Table, row: Row, count: int) -> None:
        others = self.line(table, (None, *row[1:]))
        self.write(table, (f"{key}{others}" for key in range(count)))

    def parse(self, table: Table, file: Any) -> Any:
        as_text = pyarrow.csv.ConvertOptions(
            column_types={column.name: pa.string() for column in table.columns},
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        return pyarrow.csv.read_csv(file, None, pyarrow.csv.ParseOptions(newlines_in_values=True), as_text)


class ParquetStore(FileStore):
    ending = ".parquet"

    def write(self, table: Table, rows: Any) -> None:
        with self.database.files.open_output_stream(self.path(table)) as file:
            pyarrow.parquet.write_table(rows, file)

    def fill(self, table: Table, rows: Rows) -> None:
        self.write(table, to_arrow(table, rows))

    def multiply(self, table: Table, row: Row, count: int) -> None:
        self.write(table, copies(table, row, count))

    def parse(self, table: Table, file: Any) -> Any:
        return pyarrow.parquet.ParquetFile(file).read(use_threads=False)


class ParquetFolderStore(ParquetStore):
    """A folder for each table."""

    modes = ("create", "append", "replace", "replace-partitions")
    ending = "/"
    takes_partition_by = True

    def step(self, mode: str, is_new: bool) -> Step:
        return Step.ROW

    def write(self, table: Table, rows: Any) -> None:
        self.database.files.create_dir(self.path(table))
        for number, half in enumerate([rows[: len(rows) // 2], rows[len(rows) // 2 :]]):
            with self.database.files.open_output_stream(f"{self.path(table)}part-{number}.parquet") as file:
                pyarrow.parquet.write_table(half, file)

    def parts(self, table: Table) -> list[str]:
        paths = (path.removeprefix(self.path(table)) for path in self.database.listing(table.name))
        return [path for path in paths if not any(name.startswith((".", "_")) for name in path.split("/"))]

    def part(self, table: Table, path: str) -> Any:
        rows = self.load(table, self.path(table) + path)
        for folder in path.split("/")[:-1]:
            name, _, value = folder.partition("=")
            rows = rows.append_column(unquote(name), pa.repeat(value, len(rows)))
        return rows

    def arrow(self, table: Table) -> Any:
        """A listing is not of one moment, so it counts only if the next is the same."""
        while paths := self.parts(table):
            with contextlib.suppress(FileNotFoundError):
                parts = [self.part(table, path) for path in paths]
                if paths == self.parts(table):
                    return pa.concat_tables(parts)
        return None

    def leftovers(self, tables: Sequence[Table]) -> set[str]:
        return {path for path in self.database.listing() if "/.part-" in path}
