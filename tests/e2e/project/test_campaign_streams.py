"""A short run of each kind of tools/campaign that goes on from a stored state."""

import pytest

from campaign.command import main


@pytest.mark.parametrize(
    "options",
    [
        "--kind increment --source sqlite --target postgres --mode append",
        "--kind capture --source postgres --target sqlite --changes append --pace follow",
        "--kind graph --source sqlite --method increment",
        "--kind airbyte --target sqlite --mode append",
    ],
)
def test_no_row_is_left_behind_through_faults(options):
    assert main(["--seed", "1", *options.split()]) == 0
