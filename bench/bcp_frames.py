"""Prepares a frame and writes its text file as dagster-mssql-bcp does, and prints the CPU seconds that it took.

bcp_frames.py pandas|polars CSV OUTPUT
"""

import sys
import time
from pathlib import Path

import pandas
import polars

NOTHING = ["", "nan", "NAN", "NaT", "NULL", "null"]


def with_pandas(frame: polars.DataFrame, output: Path) -> float:
    rows = frame.to_pandas()
    began = time.process_time()
    status = rows["status"].str.replace("\t", "__TAB__").str.replace("\n", "__NEWLINE__")
    rows["status"] = status.mask(status.isin(NOTHING))
    rows["is_gift"] = rows["is_gift"].astype(int)
    rows["created_at"] = pandas.to_datetime(rows["created_at"], utc=True).dt.strftime("%Y-%m-%d %H:%M:%S.%f")
    rows.to_csv(output, sep="\t", index=False, header=False)
    return time.process_time() - began


def with_polars(frame: polars.DataFrame, output: Path) -> float:
    began = time.process_time()
    status = polars.col("status").str.replace_all("\t", "__TAB__").str.replace_all("\n", "__NEWLINE__")
    frame.with_columns(
        polars.when(~status.is_in(NOTHING)).then(status),
        polars.col("is_gift").cast(polars.Int8),
        polars.col("created_at").dt.strftime("%Y-%m-%d %H:%M:%S%.6f"),
    ).write_csv(output, separator="\t", include_header=False)
    return time.process_time() - began


if __name__ == "__main__":
    library, source, target = sys.argv[1:]
    orders = polars.read_csv(source, try_parse_dates=True, schema_overrides={"amount": polars.Decimal(12, 2)})
    print({"pandas": with_pandas, "polars": with_polars}[library](orders, Path(target)))
