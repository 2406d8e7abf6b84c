"""A pandas frame as an Arrow table."""

from datetime import date
from typing import Any

from headrace._results import DataError
from headrace._rows import spell, type_of


def _spell_objects(table: Any, place: int, values: Any) -> Any:
    """pyarrow fits objects to the first one: it drops times of day, zones and nanoseconds, and adds keys to dicts."""
    import pyarrow

    field = table.field(place)
    if values.dtype != object or not (pyarrow.types.is_temporal(field.type) or pyarrow.types.is_struct(field.type)):
        return table
    if set(map(type, values.dropna())) == {date}:
        return table
    objects = tuple(None if is_missing else value for value, is_missing in zip(values, values.isna(), strict=True))
    spelled = pyarrow.field(field.name, pyarrow.large_binary(), metadata={"headrace:type": type_of(objects)})
    return table.set_column(place, spelled, pyarrow.array(map(spell, objects), spelled.type))


def to_arrow(frame: Any) -> Any:
    import pyarrow

    # An index that has no name only numbers the rows.
    has_index = any(name is not None for name in frame.index.names)
    columns = [values for _, values in frame.items()]
    if has_index:
        columns += map(frame.index.get_level_values, range(frame.index.nlevels))
    try:
        table = pyarrow.Table.from_pandas(frame, preserve_index=has_index)
        for place, values in enumerate(columns):
            table = _spell_objects(table, place, values)
    except (ValueError, TypeError, OverflowError, NotImplementedError) as failure:
        raise DataError(f"the frame cannot be read: {'; '.join(map(str, failure.args))}") from failure
    return table
