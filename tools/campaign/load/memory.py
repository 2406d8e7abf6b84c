"""A table is loaded, and then one four times as large, which must take no more memory."""

import os
import subprocess

from campaign.faults import PROGRAM
from campaign.load.attempts import command
from campaign.load.model import KEYED_MODES
from campaign.load.schema import Column, Design, Table
from campaign.load.stores import Store
from campaign.promises import Promise, Violation
from campaign.scenario import Scenario

ROW_BYTES = 1000
ROW_COUNTS = (2**15, 2**17)
# In MB. The larger table has 100 more than the smaller.
MOST_GROWTH, MOST_MEMORY = 40, 200
TYPES = {"id": "bigint", "part": "smallint", "stamp": "bigint", "body": "text"}


def peak_megabytes(scenario: Scenario, source: Store, target: Store, table: Table, words: list[str]) -> int:
    """GNU time measures it, since the kernel would count our own memory towards a child of ours."""
    variables, urls = {"XDG_STATE_HOME": str(scenario.folder), "TMPDIR": str(scenario.folder)}, []
    for store in (source, target):
        url, own = store.database.reached_at(store.database.endpoint)
        variables |= own
        urls.append(url)
    arguments = command(words, source.as_source(urls[0], [table]), target.as_target(urls[1]))
    measured = ["/usr/bin/time", "--format=%M", PROGRAM, *arguments]
    run = subprocess.run(measured, env=os.environ | variables, capture_output=True, text=True, check=False)
    scenario.note(f"headrace {' '.join(words)}\n{run.stderr}")
    if run.returncode:
        raise Violation(Promise.RECOVERY, f"a run ended with status {run.returncode} for no cause: {run.stderr}")
    return int(run.stderr.split()[-1]) // 1024


def play(scenario: Scenario, source: Store, target: Store) -> None:
    chance = scenario.random("memory")
    table = Table(0, "large", [Column(name, type, type) for name, type in TYPES.items()])
    row = ("0", "0", "1", chance.randbytes(ROW_BYTES // 2).hex())
    modes = [mode for mode in ("replace", *KEYED_MODES) if mode in target.modes]
    mode = chance.choice(scenario.allowed("mode", modes) or modes)
    words = ["copy", "--jobs", "1", "--mode", mode, *["--key", "id"] * (mode in KEYED_MODES)]
    words += ["--table", table.name] * source.has_sql
    source.create(table, Design(has_key=True))
    peaks = []
    for count in ROW_COUNTS:
        source.multiply(table, row, count)
        peaks.append(peak_megabytes(scenario, source, target, table, words))
        if (found := target.count(table)) != count:
            raise Violation(Promise.COUNTED, f"the target has {found} rows of {count}")
    if peaks[-1] > min(peaks[0] + MOST_GROWTH, MOST_MEMORY):
        raise Violation(Promise.FLAT_MEMORY, f"--mode {mode} has taken {peaks} MB for {ROW_COUNTS} rows")
