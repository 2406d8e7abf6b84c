"""Airbyte's own sources, as tools/setup installs them."""

import shlex

from testbed.process import ServerError, cache_folder

NO_TELEMETRY = ("DO_NOT_TRACK=1", "SENTRY_DSN=", "OTEL_SDK_DISABLED=true")


def command(name: str) -> list[str]:
    program = cache_folder() / f"source-{name}/bin/source-{name}"
    if not program.exists():
        raise ServerError(f"{program} is missing; run tools/setup source-{name}")
    return ["env", *NO_TELEMETRY, str(program)]


def address(name: str) -> str:
    return f"airbyte:{shlex.join(command(name))}"
