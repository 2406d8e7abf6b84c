"""Turns a subclass's attributes into a job. The library does the rest."""

import json
import os
import re
import shlex
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jsonschema

import headrace
from headrace import Progress, Result, UsageError, quote
from headrace._api import Address
from headrace._spelling import Spelling, spelled

Overrides = Mapping[str, Sequence[str]]
# Splitgraph gives a table's settings after its columns, in a pair.
Tables = Iterable[str] | Mapping[str, Overrides | tuple[Any, Overrides]] | None

# Splitgraph's own settings, which no source knows.
NORMALIZATION = ("normalization_mode", "normalization_git_branch", "normalization_git_url")
CURSOR, KEY = "airbyte_cursor_field", "airbyte_primary_key"
# The name that Splitgraph's schema has for it.
KEY_IN_SCHEMA = "airbyte_primary_key_field"
SPELLING = Spelling(
    aliases={
        "--from-start": "use_state=False",
        "--table": "tables",
        "--stream-cursor": CURSOR,
        "--stream-key": KEY,
        "--source-config": "credentials",
    }
)
OWN_ORDER = ("credentials", "params")
REFRESH_TOKEN = re.compile(r'refresh_?token[^"]*": "[^"]', re.IGNORECASE)
SAVING = "override save_credentials() to store self.credentials, or to do nothing if the old ones stay valid"
# Waits for a line from us, or for our end.
GUARD = 'trap "" HUP INT TERM; read -r line; command -p rm -rf -- "$1"'


@dataclass(frozen=True)
class StreamInfo:
    columns: dict[str, str]
    """The types are in PostgreSQL's words."""
    cursor: str | None
    primary_key: list[str]
    supports_incremental: bool


def _validate(name: str, values: dict[str, Any], schema: Mapping[str, Any]) -> None:
    validator = jsonschema.validators.validator_for(schema)(schema)
    error = jsonschema.exceptions.best_match(validator.iter_errors(values))
    if error is None:
        return
    place = ".".join([name, *map(str, error.absolute_path)])
    # The library's other messages quote the value, which may be a secret.
    if error.validator in ("required", "additionalProperties"):
        raise UsageError(f"{place}: {error.message}")
    raise UsageError(f"{place} does not meet its schema's {error.validator}: {error.validator_value!r}")


def _spell(overrides: Overrides | None, separator: str) -> list[str]:
    paths = ((stream, [names] if isinstance(names, str) else names) for stream, names in (overrides or {}).items())
    return [f"{quote(stream)}={separator.join(map(quote, names))}" for stream, names in paths if names]


def _settings_of(stream: str, given: Overrides | tuple[Any, Overrides]) -> Overrides:
    settings = given if isinstance(given, Mapping) else given[1]
    if unknown := set(settings) - {CURSOR, KEY, KEY_IN_SCHEMA}:
        raise UsageError(f"table {stream} takes {CURSOR} and {KEY}, not {', '.join(sorted(unknown))}")
    return {CURSOR: settings.get(CURSOR, ()), KEY: settings.get(KEY) or settings.get(KEY_IN_SCHEMA, ())}


def _starts_with_engine(arguments: tuple[Any, ...], named: Mapping[str, Any]) -> bool:
    """An engine of None shows by the arguments that follow it."""
    if not arguments or isinstance(arguments[0], Mapping):
        return False
    return arguments[0] is not None or len(arguments) + len(named.keys() & {"credentials", "params"}) > len(OWN_ORDER)


@contextmanager
def _private_folder() -> Iterator[Path]:
    """It holds secrets, so it goes even if this process is killed."""
    folder = Path(tempfile.mkdtemp(prefix="headrace-")).absolute()
    words = ["/bin/sh", "-c", GUARD, "headrace-guard", str(folder)]
    guard = subprocess.Popen(words, stdin=subprocess.PIPE, start_new_session=True)
    try:
        yield folder
    finally:
        guard.communicate(b"\n")


class AirbyteDataSource(ABC):
    """A subclass sets `docker_image` or `command`, and has get_name and get_description."""

    docker_image: str | None = None
    docker_options: Sequence[str] = ()
    """For `docker run`, such as ["--network", "host"]."""
    docker_environment: Mapping[str, str] | None = None
    command: str | Sequence[str | os.PathLike[str]] | None = None
    airbyte_name: str | None = None
    """What a target's state calls this source."""
    credentials_schema: Mapping[str, Any] = {"type": "object"}
    params_schema: Mapping[str, Any] = {"type": "object"}
    cursor_overrides: Overrides | None = None
    """For a stream, the path to its cursor."""
    primary_key_overrides: Overrides | None = None
    """For a stream, the fields of its key."""
    tables: Tables = None
    """Those of a `load` or `sync` that names none."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        """Takes `credentials`, `params` and `tables`. Splitgraph's `engine` may stand before them, and is not used."""
        if _starts_with_engine(arguments, named):
            named["engine"], arguments = arguments[0], arguments[1:]
        has_engine, self.engine = "engine" in named, named.pop("engine", None)
        self._set_up(*arguments, **named)
        if has_engine:
            self.tables = self.params.pop("tables", self.tables)
        if bool(self.docker_image) == bool(self.command):
            raise UsageError(f"{type(self).__name__} must set either docker_image or command")
        _validate("credentials", self.credentials, self.credentials_schema)
        _validate("params", self.params, self.params_schema)
        if self.params.get("normalization_mode", "basic") not in ("none", "basic"):
            raise UsageError("params.normalization_mode is none or basic; for a step of your own, use post_sql")

    def _set_up(
        self,
        credentials: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
        tables: Tables = None,
    ) -> None:
        self.credentials, self.params, self.tables = dict(credentials or {}), dict(params or {}), tables

    @classmethod
    @abstractmethod
    def get_name(cls) -> str: ...

    @classmethod
    @abstractmethod
    def get_description(cls) -> str: ...

    def get_airbyte_config(self) -> dict[str, Any]:
        return {key: value for key, value in {**self.params, **self.credentials}.items() if key not in NORMALIZATION}

    def save_credentials(self) -> None:
        """Called when the source has updated `credentials` or `params`, even while a run goes on."""
        raise UsageError(f"the source has renewed its credentials, and only this instance has them; {SAVING}")

    @spelled(SPELLING)
    def introspect(self) -> dict[str, StreamInfo]:
        """Checks the connection, and describes each stream."""
        with self._source() as (address, config, _):
            tables = headrace.inspect(address, source_config=config, **self._selection(None)).tables
        return {
            table["table"]: StreamInfo(
                {column["name"]: column["type"] for column in table["columns"]},
                table["cursor"],
                table["key"],
                table["kind"] == "incremental stream",
            )
            for table in tables
        }

    def load(self, target: Address, tables: Tables = None, **options: Any) -> Result:
        """Reads the streams in full, and replaces their tables. The options are those of headrace.copy."""
        return self._copy(target, tables, {"mode": "replace", **options})

    def sync(self, target: Address, *arguments: Any, image_hash: str | None = None, **options: Any) -> Result:
        """Merges what is new by its key. A stream that cannot be read so is loaded, with a warning.

        Takes `tables` and `use_state`. Splitgraph's `image_hash` may stand before them, and is not used."""
        first = arguments[0] if arguments else ()
        tables_follow = "tables" in options or (len(arguments) > 1 and not isinstance(arguments[1], bool))
        is_hash = isinstance(first, str) and re.fullmatch("[0-9a-f]{64}", first) is not None
        skips_first = is_hash or (tables_follow and (first is None or isinstance(first, str)))
        return self._sync_tables(target, *arguments[skips_first:], **options)

    def _sync_tables(self, target: Address, tables: Tables = None, use_state: bool = True, **options: Any) -> Result:
        return self._copy(
            target, tables, {"mode": "upsert", "incremental": True, "from_start": not use_state, **options}
        )

    @spelled(SPELLING)
    def _copy(self, target: Address, tables: Tables, options: dict[str, Any]) -> Result:
        own = {"state_name": self.airbyte_name, "raw_only": self.params.get("normalization_mode") == "none"}
        options = {**own, **self._selection(tables or self.tables), **options}
        show = options.pop("progress", None)
        with self._source() as (address, config, take_updates):
            # Progress comes several times a second, and on the caller's thread.
            def on_progress(progress: Progress) -> None:
                take_updates()
                if show:
                    show(progress)

            return headrace.copy(address, target, source_config=config, progress=on_progress, **options)

    def _selection(self, tables: Tables) -> dict[str, Any]:
        given = tables if isinstance(tables, Mapping) else {}
        settings = {stream: _settings_of(stream, each) for stream, each in given.items()}

        def overrides(inherited: Overrides | None, setting: str, separator: str) -> list[str]:
            chosen = {stream: each[setting] for stream, each in settings.items()}
            return _spell(inherited, separator) + _spell(chosen, separator)

        return {
            "table": list(map(quote, [tables] if isinstance(tables, str) else tables or ())),
            "stream_cursor": overrides(self.cursor_overrides, CURSOR, "."),
            "stream_key": overrides(self.primary_key_overrides, KEY, ","),
        }

    def _address(self, folder: Path) -> str:
        if isinstance(self.command, str) and self.command:
            return f"airbyte:{self.command}"
        if self.command:
            return f"airbyte:{shlex.join(os.fspath(word) for word in self.command)}"
        words = [*self.docker_options, str(self.docker_image)]
        if self.docker_environment:
            lines = [f"{name}={value}" for name, value in self.docker_environment.items()]
            if any("\n" in line for line in lines):
                raise UsageError("docker_environment cannot hold a line break")
            # In arguments, every user could read them.
            (folder / "environment").write_text("\n".join(lines) + "\n", encoding="utf-8")
            words = ["--env-file", str(folder / "environment"), *words]
        return f"airbyte+docker:{shlex.join(words)}"

    @contextmanager
    def _source(self) -> Iterator[tuple[str, Path, Callable[[], None]]]:
        known = json.dumps(self.get_airbyte_config())
        can_save = getattr(self.save_credentials, "__func__", None) is not AirbyteDataSource.save_credentials
        if not can_save and REFRESH_TOKEN.search(known):
            raise UsageError(f"the credentials have a refresh token, and a new one would be lost; {SAVING}")
        with _private_folder() as folder:
            config = folder / "config.json"
            config.touch(0o600)
            config.write_text(known, encoding="utf-8")

            def take_updates() -> None:
                nonlocal known
                if (latest := config.read_text(encoding="utf-8")) != known:
                    self._take_updates(json.loads(known), json.loads(latest))
                    known = latest

            try:
                yield self._address(folder), config, take_updates
            finally:
                take_updates()

    def _take_updates(self, before: dict[str, Any], after: dict[str, Any]) -> None:
        updates = {key: value for key, value in after.items() if key not in before or before[key] != value}
        for key, value in updates.items():
            (self.params if key in self.params and key not in self.credentials else self.credentials)[key] = value
        if updates:
            self.save_credentials()
