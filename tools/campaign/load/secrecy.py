"""Looks for the passwords wherever they must not be."""

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from campaign.databases import Database
from campaign.promises import Promise, Violation


def password_of(database: Database) -> bytes:
    _, variables = database.reached_at(database.endpoint)
    return variables.get("AWS_SECRET_ACCESS_KEY", urlsplit(database.url).password or "").encode()


class Secrets:
    def __init__(self, sides: Mapping[str, Database]) -> None:
        self.passwords = {side: password for side, database in sides.items() if (password := password_of(database))}
        self.leaks: list[str] = []

    def watch(self, place: str, content: bytes, own: bytes | None = None) -> None:
        for side, password in self.passwords.items():
            if password != own and password in content:
                self.leaks.append(f"the {side}'s password is in {place}")

    def watch_request(self, side: str, piece: bytes) -> None:
        """All state that a server keeps for headrace passes this way."""
        self.watch(f"a request to the {side}", piece, own=self.passwords.get(side))

    def watch_process(self, pid: int) -> None:
        with contextlib.suppress(OSError):
            self.watch("the process list", Path(f"/proc/{pid}/cmdline").read_bytes())

    def check(self, output: Iterable[str] = (), files: Iterable[Path] = ()) -> None:
        self.watch("the output", "\n".join(output).encode())
        for file in filter(Path.is_file, files):
            self.watch(str(file), file.read_bytes())
        if self.leaks:
            raise Violation(Promise.TEXT, self.leaks[0])
