"""A series of loads into one target, with changes of the source's schema between them."""

from campaign.load.attempts import Attempts
from campaign.load.delivery import Delivery
from campaign.load.history import STAMPS_A_LOAD, History
from campaign.load.identity import Identity
from campaign.load.model import Content
from campaign.promises import Promise, Violation

LOADS = 6


def check_at_rest(history: History, content: Content) -> None:
    """After a run that has succeeded with no fault."""
    if left := history.target.leftovers(history.tables):
        raise Violation(Promise.RECOVERY, f"the target is left with {sorted(left)}")
    if history.has_changed_schema:
        return
    for table, rows in content.items():
        if rows is not None and not history.target.has_columns(table):
            raise Violation(Promise.TEXT, f"the columns of {table.name} have other names than the source's")


def play(history: History, attempts: Attempts) -> None:
    scenario, target = history.scenario, history.target
    chance, identity = scenario.random("series"), Identity(target)
    history.create_tables()
    content = history.read_target()
    for number in range(LOADS):
        exists = None not in content.values()
        if exists and not identity.facts and not history.is_mirror:
            identity.adorn(history.tables, chance, next_stamp=(number + 1) * STAMPS_A_LOAD)
        if exists and number and target.takes_writers and chance.random() < 0.15:
            identity.forget(history.change_schema(chance))
        delivery = Delivery(history, attempts, identity, history.next_load(number, content))
        last = delivery.carry_out(number)
        content = delivery.content
        if last.status == 0 and not last.faults:
            check_at_rest(history, content)
        identity.check(content)
    attempts.secrets.check(files=scenario.folder.rglob("*"))
