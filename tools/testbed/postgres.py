"""A throw-away PostgreSQL, queried through psql."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path

from testbed.process import HOST, Server, ServerError, cache_folder, make_certificate, run, unprivileged_user

USER = "postgres"
PASSWORD = "pg-secret"


@functools.cache
def installed_programs() -> Path:
    """The folder of the server's programs: HEADRACE_POSTGRES_BIN, or the system's newest."""
    if chosen := os.environ.get("HEADRACE_POSTGRES_BIN"):
        return Path(chosen)
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"), key=lambda path: float(path.parts[-3]))
    if not found:
        raise ServerError("PostgreSQL is not installed; run `tools/setup servers`")
    return found[-1].parent


def old_programs(version: str) -> Path:
    """The folder of the programs of PostgreSQL 9.6, or of one from 12 to 18."""
    home = cache_folder() / f"postgresql-{version}"
    if not (home / "installed").exists():
        raise ServerError(f"PostgreSQL {version} is not installed; run `tools/setup test-servers`")
    return home / "bin"


def psql_command(url: str) -> list[str | Path]:
    """It prints the rows, a line each, with tabs between the fields and \\N for NULL."""
    options = ["-XqAt", "--field-separator=\t", "--pset=null=\\N", "--set=ON_ERROR_STOP=1"]
    return ["env", "PGCLIENTENCODING=UTF8", installed_programs() / "psql", *options, url]


def psql(url: str, sql: str) -> str:
    return run(psql_command(url), stdin=sql)


class Postgres(Server):
    def __init__(
        self, settings: Mapping[str, str] | None = None, *, tls: bool = False, programs: Path | None = None
    ) -> None:
        self.programs = programs or installed_programs()
        super().__init__("postgres", unprivileged_user())
        self.data = self.folder / "data"
        self.create_data()
        all_settings = {"listen_addresses": HOST, "port": str(self.port), "unix_socket_directories": str(self.folder)}
        if tls:
            self.certificate, key = make_certificate(self.folder)
            self.hand_over(self.certificate, key)
            all_settings |= {"ssl": "on", "ssl_cert_file": str(self.certificate), "ssl_key_file": str(key)}
        flags = [f"--{name}={value}" for name, value in {**all_settings, **(settings or {})}.items()]
        self.launch([self.programs / "postgres", "-D", self.data, *flags], lambda: self.sql("SELECT 1"))

    def create_data(self) -> None:
        password = self.folder / "password"
        password.write_text(PASSWORD)
        self.hand_over(password)
        options = [f"--username={USER}", f"--pwfile={password}", "--auth=md5", "--encoding=UTF8", "--locale=C", "-N"]
        run([self.programs / "initdb", *options, self.data], user=self.user)

    def url(self, database: str = "postgres") -> str:
        return f"postgres://{USER}:{PASSWORD}@{HOST}:{self.port}/{database}"

    def sql(self, sql: str, database: str = "postgres") -> str:
        return psql(self.url(database), sql)


class Standby(Postgres):
    """A hot standby that streams from `primary`."""

    def __init__(self, primary: Postgres, settings: Mapping[str, str] | None = None) -> None:
        self.primary = primary
        super().__init__(settings, programs=primary.programs)

    def create_data(self) -> None:
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", f"--dbname={self.primary.url()}"]
        run([self.programs / "pg_basebackup", *options, "--pgdata", self.data], user=self.user)

    def has_replayed(self, position: str) -> bool:
        """`position` is what pg_current_wal_lsn() gave on the primary."""
        return self.sql(f"SELECT pg_last_wal_replay_lsn() >= '{position}'") == "t"
