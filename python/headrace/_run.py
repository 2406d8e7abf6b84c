"""One run of a job. It gets a thread, so that the caller's stays free for signals and for the caller's own code."""

import json
import logging
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from enum import IntEnum
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

from headrace import _native
from headrace._results import ERRORS, Cancelled, Progress, Result, UsageError

Value = TypeVar("Value")
ProgressHandler = Callable[[Progress], object]
SliceHandler = Callable[[int, bytes], object]

logger = logging.getLogger("headrace")


class Command(IntEnum):
    COPY = 1
    PLAN = 2
    INSPECT = 4
    DIFF = 8


def log(level: int, message: str) -> None:
    logger.log((logging.DEBUG, logging.INFO, logging.WARNING)[level], "%s", message)


class Run:
    def __init__(self, source: str | None, target: str | None, settings: Iterable[tuple[str, str]]) -> None:
        self.job = _native.new_job(*(None if end is None else os.fsencode(end) for end in (source, target)))
        for name, value in settings:
            if complaint := _native.set_option(self.job, name, os.fsencode(value)):
                raise UsageError(complaint)
        self._errands: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._outcome: Future[tuple[str, str, bool]] = Future()
        self._has_caller = False
        self._is_failing = False

    def cancel(self) -> None:
        _native.cancel(self.job)

    def _hand_over(self, function: Callable[..., object], *arguments: object) -> None:
        if self._has_caller:
            self._errands.put(partial(function, *arguments))
        else:
            function(*arguments)

    def ask_caller(self, function: Callable[[], Value]) -> Value:
        """For the job's threads: some iterators work only on the thread that made them."""
        answer: Future[Value] = Future()

        def errand() -> None:
            try:
                if not self._is_failing:
                    answer.set_result(function())
            finally:
                if not answer.done():
                    answer.set_exception(Cancelled("interrupted"))

        self._hand_over(errand)
        return answer.result()

    def start(self, command: Command, progress: ProgressHandler | None, on_slice: SliceHandler | None = None) -> None:
        def show(phase: str, rows: int, size: int, expected_rows: int, seconds: float) -> None:
            if progress and not self._is_failing:
                progress(Progress(phase, rows, size, expected_rows, seconds))

        def work() -> None:
            on_message, on_progress = partial(self._hand_over, log), progress and partial(self._hand_over, show)
            try:
                self._outcome.set_result(
                    _native.run(
                        self.job, command, on_message, on_progress, on_slice and partial(self._hand_over, on_slice)
                    )
                )
            except BaseException as failure:
                self._outcome.set_exception(failure)
            self._errands.put(None)

        threading.Thread(target=work, name="headrace", daemon=True).start()

    def _serve(self) -> None:
        while not (self._outcome.done() and self._errands.empty()) and (errand := self._errands.get()):
            errand()

    def complete(
        self, command: Command, progress: ProgressHandler | None = None, on_slice: SliceHandler | None = None
    ) -> Result:
        """Whatever is raised here stops the job. A second exception, as from a second Ctrl-C, does not wait for that."""
        self._has_caller = True
        self.start(command, progress, on_slice)
        try:
            self._serve()
        except BaseException:
            self._is_failing = True
            self.cancel()
            self._serve()
            if self.published():
                logger.warning("the job was interrupted too late to stop it, and has published its rows")
            raise
        return self.result()

    def wait(self) -> None:
        self._outcome.exception()

    def published(self) -> bool:
        return bool(json.loads(self._outcome.result()[0])["rows_written"])

    def result(self) -> Result:
        report, text, is_transient = self._outcome.result()
        result = Result.of(json.loads(report), text)
        if result.status != "ok" and "same" not in result.report:
            raise ERRORS[result.status](result.report["error"], result, is_transient)
        return result
