"""Whatever has rows, as a stream for the library."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from headrace import _parquet
from headrace._results import UsageError
from headrace._rows import Rows
from headrace._run import Run


def address_of(end: object) -> str | None:
    """None for one that the library cannot open itself."""
    return os.fsdecode(end) if isinstance(end, str | os.PathLike) and not _parquet.is_named(end) else None


def _is_instance(source: object, module: str, name: str) -> bool:
    return isinstance(source, getattr(sys.modules.get(module), name, ()))


def _from_pandas(frame: Any) -> Any:
    import pyarrow

    # An index that has no name only numbers the rows.
    return pyarrow.Table.from_pandas(frame, preserve_index=any(frame.index.names))


def stream_of(source: Any, run: Run) -> object:
    if _parquet.is_named(source):
        source = _parquet.read(os.fsdecode(source))
    elif _is_instance(source, "pandas", "DataFrame"):
        source = _from_pandas(source)
    elif _is_instance(source, "polars", "LazyFrame"):
        source = source.collect_batches()
    if hasattr(source, "__arrow_c_stream__"):
        return source.__arrow_c_stream__()
    if isinstance(source, Iterable) and not isinstance(source, Mapping | bytes):
        return Rows(source).stream(run)
    raise UsageError(
        f"a source is a URL, a path, a frame, an Arrow stream or an iterable of rows, not a {type(source).__name__}"
    )
