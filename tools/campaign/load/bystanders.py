"""The other users of the source and the target, who act while a run is under way.

The relay holds one of the run's requests back for them, so they meet it at every step and need not poll."""

import contextlib
import random
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures

from campaign.faults import HANG_SECONDS, Trap
from campaign.load.attempts import Attempts
from campaign.load.history import History
from campaign.load.identity import Identity
from campaign.load.model import Load
from campaign.load.schema import LOADED_PARTS, PARTS, STAMP, Rows, row_of
from campaign.load.sightings import Sighting
from campaign.load.stores import SqlStore, Step
from campaign.load.stores.base import Reader
from campaign.promises import Promise, Violation
from testbed import ServerError

VISITS_A_RUN = 2
BUSY_MOMENTS = 12  # then a busy source rests, so that ClickHouse finds a quiet moment
HOLD_SECONDS = 0.1  # then the run goes on, since it may have the lock that they wait for
OLD_READER_SECONDS = 1.5  # a publish may wait for it
RIVALRY = re.compile("deadlock|lock wait timeout|database is locked|conflict|concurrent|changed", re.IGNORECASE)


class Bystanders:
    """Of one run."""

    def __init__(
        self, history: History, load: Load, identity: Identity, chance: random.Random, trap: Trap | None
    ) -> None:
        self.history, self.load, self.identity, self.chance = history, load, identity, chance
        self.source, self.target, self.note = history.source, history.target, history.scenario.note
        self.has_crash = trap is not None and trap.fault.startswith("crash")
        self.has_changed_schema = False
        self.sightings: list[Sighting] = []
        self.last_before_fault: Sighting | None = None
        self.threads = futures.ThreadPoolExecutor(2)  # for a visit and the old reader
        self.visits: list[futures.Future[None]] = []
        self.old_reader: futures.Future[None] | None = None
        self.lock = threading.Lock()
        self.is_over = threading.Event()

    # Readers.

    def sight(self, read: Reader, is_snapshot: bool = False) -> Sighting:
        """It ends with the first table again, to notice if another was published before that one."""
        guests, tables = dict(self.load.guests), self.history.tables
        is_together = self.target.step(self.load.mode, is_new=False) == Step.ALL_TABLES
        order = [*tables, tables[0]] if len(tables) > 1 and is_together else tables
        return Sighting([(table, read(table)) for table in order], {} if is_snapshot else guests, is_snapshot)

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except ServerError as error:
            # MySQL ends a transaction that is older than an ALTER TABLE, which the guarantees except.
            has_ddl = self.has_changed_schema or self.history.has_changed_schema or self.history.is_mirror
            if not self.has_crash and not (has_ddl and "definition has changed" in str(error)):
                raise Violation(Promise.ALL_OR_NOTHING, f"a reader has failed: {error}") from None

    def read(self) -> None:
        with self.reading():
            self.sightings.append(self.sight(self.target.read))

    def read_before_fault(self) -> None:
        with self.reading():
            self.last_before_fault = self.sight(self.target.read)

    def pry(self) -> None:
        if self.identity.facts and (exposed := self.target.exposed()):
            raise Violation(Promise.OTHERS_ROWS, f"an outsider can read {sorted(exposed)}")

    def read_late(self, has_begun: threading.Event) -> None:
        with self.reading(), self.target.snapshot(self.history.tables) or contextlib.nullcontext() as read:
            has_begun.set()
            if read:
                self.note("a reader takes a snapshot")
                self.is_over.wait(OLD_READER_SECONDS)
                self.sightings.append(self.sight(read, is_snapshot=True))

    def take_snapshot(self) -> None:
        if not self.old_reader:
            has_begun = threading.Event()
            self.old_reader = self.threads.submit(self.read_late, has_begun)
            has_begun.wait(HOLD_SECONDS)

    # Writers.

    def write_to_target(self) -> None:
        table = self.chance.choice(self.history.tables)
        guest = Rows([(table.key(next(self.history.fresh_keys)), str(PARTS - 1), "1")])
        self.target.insert(table, guest)
        self.load.guests[table] = self.load.guests.get(table, Rows()) + guest
        self.note(f"another writer has added {list(guest)} to the target's {table.name}")

    def write_to_source(self) -> None:
        """It deletes nothing, so the outcome of a load does not depend on which moments its earlier runs published."""
        assert isinstance(self.source, SqlStore)
        history, moments = self.history, self.load.moments
        history.stamp += 1
        additions = {table: history.fresh_rows(self.chance, table, range(LOADED_PARTS), 3) for table in history.tables}
        if self.source.commits_tables_together:
            self.source.restamp_and_insert(additions, history.stamp)
            moments.append({t: restamped(moments[-1][t], history.stamp) + rows for t, rows in additions.items()})
        else:
            for table, rows in additions.items():
                self.source.insert(table, rows)
                moments.append(moments[-1] | {table: moments[-1][table] + rows})
        self.note(f"the source is at moment {len(moments) - 1}, with the stamp {history.stamp}")

    def add_column(self) -> None:
        """It stays empty during this load. Only one, so that both sides have their columns in the same order."""
        if self.history.has_changed_schema:
            return
        self.has_changed_schema = True
        table, column = self.history.new_column(self.chance)
        for store in [self.source, self.target][: self.chance.randint(1, 2)]:
            self.note(f"{store.database.system} gains {column} in {table.name}")
            store.add_column(table, column)

    def add_index(self) -> None:
        assert isinstance(self.target, SqlStore)
        self.has_changed_schema = True
        table, name = self.chance.choice(self.history.tables), f"late_{self.chance.randrange(10**9)}"
        self.target.add_index(table, name)
        self.identity.late_indexes.append((table, name))
        self.note(f"the target's {table.name} has gained the index {name}")

    # When they act.

    def actions(self) -> Sequence[Callable[[], None]]:
        """Nobody writes if a server is to crash, since that would leave open what was written."""
        load, source, target = self.load, self.source, self.target
        is_adorned = bool(self.identity.facts)
        exists = all(rows is not None for rows in load.old.values())
        may_write = not self.has_crash and not load.unfit
        may_write_target = may_write and exists and target.takes_writers and load.mode not in ("create", "mirror")
        may_alter = may_write_target and load.is_repeatable and not self.history.has_changed_schema
        weights = {
            self.read: 10,
            self.pry: 4 * (is_adorned and not self.has_crash),
            self.take_snapshot: 2 * exists,
            self.write_to_target: 5 * may_write_target,
            self.write_to_source: 5 * (may_write and source.has_sql and load.is_repeatable),
            self.add_column: may_alter and source.has_sql,
            self.add_index: may_alter and is_adorned and target.has_indexes,
        }
        return [action for action, weight in weights.items() for _ in range(weight)]

    def act(self, action: Callable[[], None]) -> None:
        try:
            action()
        except ServerError as error:
            if action == self.add_column or not RIVALRY.search(str(error)):
                raise
            self.note(f"another writer gives up: {error}")

    def visit(self, action: Callable[[], None]) -> None:
        """Unless the last one still waits."""
        with self.lock:
            if self.is_over.is_set() or (self.visits and not self.visits[-1].done()):
                return
            self.visits.append(self.threads.submit(self.act, action))
        futures.wait(self.visits[-1:], HOLD_SECONDS)

    def leave(self) -> None:
        with self.lock:
            self.is_over.set()
        futures.wait(self.visits, HANG_SECONDS)
        try:
            for visit in [*self.visits, *filter(None, [self.old_reader])]:
                visit.result(HANG_SECONDS)
        except futures.TimeoutError:
            raise Violation(Promise.ALL_OR_NOTHING, "another session still waits, long after the run") from None
        finally:
            self.threads.shutdown(wait=False)

    @contextlib.contextmanager
    def around(self, attempts: Attempts) -> Iterator[None]:
        """The run in the block. The last sighting is from after it."""
        actions = self.actions()
        rate = VISITS_A_RUN / max(len(attempts.usual_requests), 10)
        is_source_busy = self.write_to_source in actions and self.chance.random() < 0.25
        last_moment = len(self.load.moments) + BUSY_MOMENTS

        def at_request(side: str, is_fatal: bool) -> None:
            if is_fatal and not self.load.is_repeatable:
                self.visit(self.read_before_fault)
            elif is_source_busy and side == "source":
                if len(self.load.moments) < last_moment and self.chance.random() < 0.3:
                    self.visit(self.write_to_source)
            elif self.chance.random() < rate:
                self.visit(self.chance.choice(actions))

        if self.take_snapshot in actions and self.chance.random() < 0.05:
            self.visit(self.take_snapshot)
        attempts.at_request = at_request
        try:
            yield
        finally:
            attempts.at_request = None
            self.leave()
        self.has_crash = False
        self.pry()
        self.read()


def restamped(rows: Rows, stamp: int) -> Rows:
    return Rows(row_of([*row[:STAMP], str(stamp), *row[STAMP + 1 :]]) for row in rows.elements())
