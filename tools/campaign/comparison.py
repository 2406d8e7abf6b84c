"""Says how two sets of rows differ."""

from collections import Counter
from collections.abc import Iterable

Row = tuple[str, ...]


def describe(rows: Counter[Row]) -> str:
    return f"{rows.total()} rows, such as {[[cell[:30] for cell in row] for row in rows][:3]}"


def find_difference(name: str, right: Iterable[Row], found: Iterable[Row]) -> str | None:
    """The order of the rows does not count, but how often each is there does."""
    theirs, ours = Counter(right), Counter(found)
    faults = [f"lacks {describe(theirs - ours)}"] if theirs - ours else []
    faults += [f"has a surplus of {describe(ours - theirs)}"] if ours - theirs else []
    return f"{name} {', and '.join(faults)}" if faults else None
