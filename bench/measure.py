"""Wall time, CPU time and peak memory of a mover, and the CPU time that it costs the servers."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from rig import Command, Rig

TIME_LIMIT_SECONDS = 900
TIMED_OUT_STATUS = 124


class MoverError(RuntimeError):
    """A mover failed, or headrace delivered something other than the source."""


@dataclass(frozen=True)
class Measurement:
    wall_seconds: float
    server_cpu_seconds: float
    # The floor has no mover.
    mover_cpu_seconds: float | None = None
    peak_megabytes: float | None = None


@dataclass(frozen=True)
class ProcessTimes:
    parent: int
    own_ticks: int
    reaped_ticks: int


def process_times(pid: int) -> ProcessTimes:
    # The fields of proc_pid_stat(5) after the command's name, which may hold spaces.
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system, reaped_user, reaped_system = map(int, fields[11:15])
    return ProcessTimes(int(fields[1]), user + system, reaped_user + reaped_system)


def family_cpu_seconds(pid: int) -> float:
    """The CPU time of a process and of its children, ended or alive."""
    while True:
        server = process_times(pid)
        ticks = server.own_ticks + server.reaped_ticks
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                other = process_times(int(folder.name))
                ticks += other.own_ticks if other.parent == pid else 0
        # A child that was reaped during the scan may be in neither sum.
        if process_times(pid).reaped_ticks == server.reaped_ticks:
            return ticks / os.sysconf("SC_CLK_TCK")


def server_cpu_seconds(rig: Rig) -> float:
    return family_cpu_seconds(rig.postgres.pid) + family_cpu_seconds(rig.clickhouse.pid)


@dataclass(frozen=True)
class Stage:
    """One process of a pipeline."""

    process: "subprocess.Popen[bytes]"
    program: str
    files: Path

    @classmethod
    def start(
        cls, command: Command, files: Path, stdin: IO[bytes], stdout: IO[bytes] | None, environment: Mapping[str, str]
    ) -> "Stage":
        # A child of this interpreter would start with the interpreter's peak memory as its own. GNU time is small.
        timer = ["/usr/bin/time", "--quiet", "--format=%U %S %M", f"--output={files.with_suffix('.usage')}"]
        limit = ["timeout", "--foreground", "--kill-after=10", str(TIME_LIMIT_SECONDS)]
        with files.with_suffix(".log").open("wb") as log:
            process = subprocess.Popen(
                [*timer, *limit, *command],
                stdin=stdin,
                stdout=stdout or subprocess.PIPE,
                stderr=log,
                cwd=files.parent,
                env={**os.environ, **environment},
            )
        return cls(process, Path(command[0]).name, files)

    def complaint(self) -> str:
        if self.process.returncode == TIMED_OUT_STATUS:
            return f"{self.program} was stopped after {TIME_LIMIT_SECONDS} s"
        log = self.files.with_suffix(".log").read_text(errors="replace").strip()
        return f"{self.program} ended with status {self.process.returncode}: {log}"

    def usage(self) -> tuple[float, float]:
        """CPU seconds and peak megabytes."""
        user, system, kibibytes = map(float, self.files.with_suffix(".usage").read_text().split())
        return user + system, kibibytes * 1024 / 1e6


def measure(
    rig: Rig,
    *pipeline: Command,
    stdin: Path = Path(os.devnull),
    stdout: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> Measurement:
    """Runs commands, each feeding the next. Their CPU times add up, and so do their peaks."""
    folder = Path(tempfile.mkdtemp(dir=rig.scratch))
    printed = folder / "printed"
    stages: list[Stage] = []
    server_cpu_before = server_cpu_seconds(rig)
    started = time.perf_counter()
    with (stdout or printed).open("wb") as output:
        feed: IO[bytes] | None = stdin.open("rb")
        for number, command in enumerate(pipeline, 1):
            assert feed
            drain = output if number == len(pipeline) else None
            # Closing our end lets a writer notice when its reader has died.
            with feed:
                stages.append(Stage.start(command, folder / f"stage{number}", feed, drain, environment or {}))
            feed = stages[-1].process.stdout
    failed = [stage for stage in stages if stage.process.wait()]
    wall_seconds = time.perf_counter() - started
    if failed:
        # curl prints the server's reason there.
        answer = "" if stdout else printed.read_text(errors="replace")
        raise MoverError("\n".join([*(stage.complaint() for stage in failed), answer]).strip())
    cpu_seconds, peak_megabytes = map(sum, zip(*(stage.usage() for stage in stages), strict=True))
    return Measurement(wall_seconds, server_cpu_seconds(rig) - server_cpu_before, cpu_seconds, peak_megabytes)
