"""A job's rows, for any library that takes Arrow."""

import atexit
import weakref
from collections.abc import Callable

from headrace import _native
from headrace._results import Result
from headrace._run import Command, ProgressHandler, Run

_running: "weakref.WeakSet[Run]" = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    """A job's thread must not call into an interpreter that is shutting down."""
    for run in list(_running):
        run.cancel()
        run.wait()


class Stream:
    """Give it to pyarrow.table, polars.DataFrame or DuckDB. Each reader that takes it runs the job anew."""

    def __init__(self, prepare: Callable[[], Run], progress: ProgressHandler | None) -> None:
        self._prepare, self._progress = prepare, progress
        # The first run starts now, so that a wrong job fails here and with its own error.
        self._unread: object = self._start()

    def _start(self) -> object:
        self._run = self._prepare()
        stream = _native.write_stream(self._run.job)
        _running.add(self._run)
        self._run.start(Command.COPY, self._progress)
        try:
            if not _native.await_schema(stream):
                self._run.result()
        except BaseException:
            self._run.cancel()
            raise
        return stream

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        stream, self._unread = self._unread, None
        return stream or self._start()

    def result(self) -> Result:
        """Of the last reading, once that has ended. Raises its failure."""
        self._unread = None
        return self._run.result()

    def close(self) -> None:
        """Stops the reading, and waits until its connections are closed."""
        self._run.cancel()
        self._unread = None
        self._run.wait()

    def __enter__(self) -> "Stream":  # noqa: PYI034
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
