"""Clients that stay connected, since starting one costs more than most statements."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from testbed import ServerError

END = "end of the answer"


class Session:
    """A client that reads SQL from a pipe, and exits at its first error."""

    def __init__(self, command: Sequence[str | Path]) -> None:
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115 - close() does
        self.client = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.errors)

    def sql(self, sql: str) -> str:
        assert self.client.stdin
        assert self.client.stdout
        with contextlib.suppress(BrokenPipeError):
            self.client.stdin.write(f"{sql.rstrip().removesuffix(';')};\nSELECT '{END}';\n".encode())
            self.client.stdin.flush()
        answer = bytearray()
        for line in self.client.stdout:
            if line == f"{END}\n".encode():
                return answer.decode(errors="surrogateescape").removesuffix("\n")
            answer += line
        self.errors.seek(0)
        raise ServerError(self.errors.read().decode(errors="replace").strip())

    def close(self) -> None:
        self.client.kill()
        self.client.communicate()
        self.errors.close()


class Sessions:
    """A pool, for any number of threads."""

    def __init__(self, command: Sequence[str | Path]) -> None:
        self.command = command
        self.idle: list[Session] = []

    @contextlib.contextmanager
    def lend(self) -> Iterator[Session]:
        try:
            session = self.idle.pop()
        except IndexError:
            session = Session(self.command)
        try:
            yield session
        except BaseException:
            session.close()
            raise
        self.idle.append(session)

    def sql(self, sql: str) -> str:
        with self.lend() as session:
            return session.sql(sql)

    def close(self) -> None:
        idle, self.idle = self.idle, []
        for session in idle:
            session.close()
