"""What a pandas frame has beside its columns' values."""

from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

import headrace

V = {"v": [5, 6, 7]}
DAYS = pd.date_range("2024-01-01", periods=3)


def read(frame):
    return pa.table(headrace.read(frame)).to_pydict()


@pytest.mark.parametrize(
    ("index", "columns"),
    [
        (DAYS, {"index": list(DAYS)}),
        (DAYS.tz_localize("Asia/Tokyo"), {"index": list(DAYS.tz_localize("Asia/Tokyo"))}),
        (list(DAYS.date), {"index": list(DAYS.date)}),
        (DAYS.to_period("M"), {"index": ["2024-01"] * 3}),
        (["a", "b", None], {"index": ["a", "b", None]}),
        (pd.CategoricalIndex([1, 2, 1]), {"index": [1, 2, 1]}),
        ([0.5, 1.0, 2.0], {"index": [0.5, 1.0, 2.0]}),
        (range(-1, 2), {"index": [-1, 0, 1]}),
        ([1001, 1002, 7], {"pandas_index": [1001, 1002, 7]}),
        (range(2020, 2023), {"pandas_index": [2020, 2021, 2022]}),
        (pd.RangeIndex(3, name="n"), {"n": [0, 1, 2]}),
        ([["a", "a", "b"], [2023, 2024, 2024]], {"level_0": ["a", "a", "b"], "level_1": [2023, 2024, 2024]}),
        (
            pd.MultiIndex.from_arrays([[1, 1, 2], list("xyx")], names=["n", None]),
            {"n": [1, 1, 2], "__index_level_1__": ["x", "y", "x"]},
        ),
    ],
)
def test_an_index_becomes_columns(index, columns):
    assert read(pd.DataFrame(V, index=index)) == V | columns


def test_an_index_takes_no_columns_name_and_needs_no_other_column():
    assert read(pd.DataFrame({"index": [1]}, index=["a"])) == {"index": [1], "level_0": ["a"]}
    assert read(pd.DataFrame(index=["a", "b"])) == {"index": ["a", "b"]}


def test_an_index_that_only_counts_the_rows_is_no_column():
    frame = pd.DataFrame(V)
    for part in frame, frame[frame.v > 9], pd.DataFrame(V, index=[0, 1, 2]):
        assert read(part) == {"v": list(part.v)}
    assert [column["name"] for column in headrace.inspect(frame).tables[0]["columns"]] == ["v"]


@pytest.mark.parametrize("name", ["t.db", "t.csv", "t.parquet", "t/"])
def test_a_target_that_has_columns_decides_on_an_unnamed_index(tmp_path, name):
    counted, labelled = pd.DataFrame({"v": [5]}), pd.DataFrame({"v": [6]}, index=[1001])

    def load(target, *frames):
        options = {"into": "t"} if name == "t.db" else {}
        for frame in frames:
            headrace.copy(frame, target, mode="append", **options)
        rows = headrace.read(target, table=options.get("into"))
        return pa.table(rows).sort_by("v").to_pydict()

    assert load(f"{tmp_path}/a{name}", counted, labelled) == {"v": [5, 6]}
    assert load(f"{tmp_path}/b{name}", labelled, counted) == {"v": [5, 6], "pandas_index": [0, 1001]}


def test_a_summary_keeps_its_labels_in_a_table(pg):
    headrace.copy(pd.DataFrame(V).describe().loc[["min", "max"]], pg.url, into="t")
    assert pg.rows("SELECT index, v FROM t ORDER BY v") == [["min", "5"], ["max", "7"]]


@pytest.mark.parametrize("values", [[1, 2**70], [-(2**70), None], [[2**70], []], [-1, 2**63], [1, "a"], [1j, 2j]])
def test_a_column_that_cannot_be_read_is_named(values):
    with pytest.raises(headrace.DataError, match='column "odd"'):
        read(pd.DataFrame({"id": [1, 2], "odd": pd.Series(values, dtype=object)}))


def test_long_integers_arrive_as_decimals():
    assert read(pd.DataFrame({"n": [2**70]}).map(Decimal)) == {"n": [2**70]}


def test_decimals_leave_room_for_the_next_load(pg):
    def frame(number):
        columns = {
            "plain": [number, None],
            "nan": [number, float("nan")],
            "na": [number, pd.NA],
            "exponent": [number, Decimal("1E+2")],
            "mixed": [number, 3],
            "listed": [[number], []],
        }
        return pd.DataFrame(columns, index=[number, Decimal(0)], dtype=object)

    headrace.copy(frame(Decimal("1.25")), pg.url, into="t")
    headrace.copy(frame(Decimal("123456789.50")), pg.url, into="t", mode="append")
    sums = "sum(plain), sum(nan), sum(na), sum(exponent) - 200, sum(mixed) - 6, sum(listed[1]), sum(index)"
    assert pg.rows(f"SELECT {sums} FROM t") == [["123456790.75"] * 7]
