"""A short run of tools/campaign."""

import pytest

from campaign.command import main


@pytest.mark.parametrize(
    "options",
    [
        "--seed 1 --source postgres --target postgres --command copy --pace runs",
        "--seed 2 --source mariadb --target clickhouse --command mirror --pace follow",
    ],
)
def test_change_capture_keeps_its_promises_through_faults(options):
    assert main(options.split()) == 0


@pytest.mark.parametrize(
    "options",
    ["--seed 1 --source sqlite --target postgres", "--seed 2 --source parquet --target delta"],
)
def test_loads_keep_their_promises_through_faults(options):
    assert main(["--kind", "load", "--command", "copy", "--size", "small", *options.split()]) == 0
