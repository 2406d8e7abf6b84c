"""A pandas frame as an Arrow table."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Any

from headrace._results import DataError
from headrace._rows import spell, type_of

MOST_DIGITS = 38  # of a decimal128
MOST_WIDE_DIGITS = 76
FLOAT_DIGITS = 15  # that even a double holds
INDEX_KEY = b"headrace:index"


def _spell_objects(name: str, values: Any) -> tuple[Any, Any]:
    import pyarrow

    objects = tuple(None if is_missing else value for value, is_missing in zip(values, values.isna(), strict=True))
    field = pyarrow.field(name, pyarrow.large_binary(), metadata={"headrace:type": type_of(objects)})
    return field, pyarrow.array(map(spell, objects), field.type)


def _with_room(kind: Any) -> Any:
    """The type with room for larger decimals to come, as in a column of CSV."""
    import pyarrow

    if pyarrow.types.is_list(kind):
        return pyarrow.list_(_with_room(kind.value_type))
    if pyarrow.types.is_decimal128(kind):
        return pyarrow.decimal128(FLOAT_DIGITS if kind.precision + 2 <= FLOAT_DIGITS else MOST_DIGITS, kind.scale)
    return pyarrow.decimal256(MOST_WIDE_DIGITS, kind.scale) if pyarrow.types.is_decimal256(kind) else kind


def _read_decimals(values: Any) -> Any:
    """By their text, ten times as fast as pyarrow finds their type. None for other values, and for unusual decimals."""
    import pyarrow
    from pyarrow import compute

    if values.dtype != object or set(map(type, objects := values.to_numpy())) - {type(None)} != {Decimal}:
        return None
    texts = pyarrow.array([None if value is None else str(value) for value in objects], pyarrow.large_string())
    digits = compute.ascii_ltrim(texts, "-0")
    if compute.any(compute.match_substring_regex(digits, "[^0-9.]")).as_py():
        return None
    lengths, points = compute.binary_length(digits), compute.find_substring(digits, ".")
    whole = compute.if_else(compute.less(points, 0), lengths, points)
    scale = max(compute.max(compute.subtract(lengths, whole)).as_py() - 1, 0)
    needed = compute.max(whole).as_py() + scale
    return texts.cast(_with_room(pyarrow.decimal128(max(needed, 1), scale))) if needed <= MOST_DIGITS else None


def _convert(name: str, values: Any) -> tuple[Any, Any]:
    """The field and the array of a column."""
    import pyarrow

    array = _read_decimals(values)
    if array is None:
        array = pyarrow.array(values, from_pandas=True)
        is_guessed = values.dtype == object
        # pyarrow fits objects to the first one: it drops times of day, zones and nanoseconds, and adds keys to dicts.
        may_lose = is_guessed and (pyarrow.types.is_temporal(array.type) or pyarrow.types.is_struct(array.type))
        if may_lose and set(map(type, values.dropna())) != {date}:
            return _spell_objects(name, values)
        array = array.cast(_with_room(array.type)) if is_guessed else array
    return pyarrow.field(name, array.type), array


def _may_number_rows(index: Any) -> bool:
    """As pandas numbers them, also after a filter or a sort. Nothing tells that from an index of ids or years."""
    if index.nlevels > 1 or index.name is not None:
        return False
    return not (index < 0).any() if index.dtype == "int64" else index.empty and index.dtype == object


def _name_of(label: object) -> str:
    if isinstance(label, tuple):
        return str(tuple(map(_name_of, label)))
    return label.decode() if isinstance(label, bytes) else str(label)


def _index_columns(index: Any, taken: list[str]) -> Iterator[tuple[str, Any]]:
    """A level with no name gets the one that reset_index would give, unless that is taken or another level has one."""
    import pandas

    is_unnamed = all(label is None for label in index.names)
    for level, label in enumerate(index.names):
        values = index.get_level_values(level).to_series(index=range(len(index)))
        usual = ["index", "level_0"] if index.nlevels == 1 else [f"level_{level}"]
        names = usual if is_unnamed else [] if label is None else [_name_of(label)]
        name = next((name for name in names if name not in taken), f"__index_level_{level}__")
        yield name, values.astype("string") if isinstance(values.dtype, pandas.PeriodDtype) else values


def _with_spare_index(table: Any, index: Any) -> Any:
    """The library decides by the target's columns whether this one is loaded."""
    import pandas
    import pyarrow

    are_positions = index.empty or index.equals(pandas.RangeIndex(len(index)))
    if are_positions and not table.num_columns:
        return table
    name = "pandas_index"
    while name in table.column_names:
        name += "_"
    field = pyarrow.field(name, pyarrow.int64(), metadata={INDEX_KEY: "positions" if are_positions else "labels"})
    return pyarrow.Table.from_arrays([*table.columns, index.to_numpy("int64")], schema=table.schema.append(field))


def own_columns(schema: Any) -> list[Any]:
    """The fields of a frame's schema, without an index that only counts its rows."""
    return [field for field in schema if (field.metadata or {}).get(INDEX_KEY) != b"positions"]


def to_arrow(frame: Any) -> Any:
    import pyarrow

    columns = [(_name_of(label), values) for label, values in frame.items()]
    names = [name for name, _ in columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f'the frame has more than one column "{repeated[0]}"; rename the others')
    is_spare = _may_number_rows(frame.index)
    if not is_spare:
        columns += _index_columns(frame.index, names)
    fields, arrays = [], []
    for name, values in columns:
        try:
            field, array = _convert(name, values)
        except (ValueError, TypeError, OverflowError, NotImplementedError) as failure:
            is_long = isinstance(failure, OverflowError)
            cause = "an integer has more than 64 bits; make the values Decimals" if is_long else failure
            raise DataError(f'the frame cannot be read: column "{name}": {cause}') from failure
        fields.append(field)
        arrays.append(array)
    table = pyarrow.Table.from_arrays(arrays, schema=pyarrow.schema(fields))
    return _with_spare_index(table, frame.index) if is_spare else table
