"""Parquet files, through pyarrow."""

import glob
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

from headrace._results import DataError, ServerError, UsageError

ENDING = ".parquet"
ROW_GROUP_BYTES = 64 << 20


def is_named(end: object) -> bool:
    path = os.fsdecode(end) if isinstance(end, str | os.PathLike) else ""
    return path.lower().endswith(ENDING) and "://" not in path


def table_name(path: Any) -> str | None:
    return Path(path).stem if is_named(path) and Path(path).exists() else None


def read(pattern: str) -> Any:
    import pyarrow
    from pyarrow import parquet

    paths = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern))  # noqa: PTH207
    if not paths:
        raise UsageError(f"no file matches {pattern}")
    try:
        schemas = [parquet.read_schema(path) for path in paths]
    except pyarrow.ArrowInvalid as failure:
        raise DataError(f"{pattern}: {failure}") from failure
    except OSError as failure:
        raise ServerError(f"cannot read {pattern}: {failure}") from failure
    for path, schema in zip(paths, schemas, strict=True):
        if not schema.equals(schemas[0]):
            raise DataError(f"{path}: its columns are not those of {paths[0]}")
    batches = (
        batch for path in paths for batch in parquet.ParquetFile(path, page_checksum_verification=True).iter_batches()
    )
    return pyarrow.RecordBatchReader.from_batches(schemas[0], batches)


def check_target(path: Path, mode: object) -> None:
    if mode not in (None, "replace"):
        raise UsageError(f"a Parquet file can only be replaced, so mode {mode} does not apply")
    if mode is None and path.exists() and path.stat().st_size:
        raise UsageError(f'the target {path} already has rows; replace them with mode="replace"')


def _write_groups(stream: object, file: BinaryIO) -> None:
    import pyarrow
    from pyarrow import parquet

    with (
        pyarrow.RecordBatchReader.from_stream(stream) as batches,
        parquet.ParquetWriter(file, batches.schema, compression="zstd", write_page_checksum=True) as writer,
    ):
        group, size = [], 0
        for batch in batches:
            group.append(batch)
            size += batch.nbytes
            if size >= ROW_GROUP_BYTES:
                writer.write_table(pyarrow.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pyarrow.Table.from_batches(group))


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as failure:
        raise ServerError(f"cannot write {path}: {failure}") from failure


def write(capsule: object, file: BinaryIO, path: Path) -> None:
    import pyarrow

    try:
        with _blaming(path):
            _write_groups(SimpleNamespace(__arrow_c_stream__=lambda *_: capsule), file)
    except (pyarrow.ArrowInvalid, pyarrow.ArrowNotImplementedError) as failure:
        raise DataError(
            f'Parquet cannot hold a column: {failure}; choose another with type={{"name": "text"}}'
        ) from failure


@contextmanager
def draft_of(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the path's place if nothing is raised."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.headrace")
    with _blaming(path):
        file = draft.open("xb")
    try:
        with _blaming(path), suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        yield file
        with _blaming(path):
            file.flush()
            os.fsync(file.fileno())
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
        # After a failed write it fails again.
        with suppress(OSError):
            file.close()
