"""The hooks for pandas and for polars. Each takes and gives its own library's frame, since users override them."""

from collections.abc import Callable
from typing import Any

import pyarrow

from headrace import DataError
from headrace._pandas import own_columns
from headrace._rows import BYTES, spell
from headrace._sources import as_arrow
from headrace.dagster.bcp import times, values
from headrace.dagster.bcp.asset_schema import AssetSchema
from headrace.dagster.bcp.core import BCPCore
from headrace.dagster.bcp.values import REPLACEMENT_FLAG, Change


def _of_one_kind(series: Any) -> Any:
    """Text among other objects, as a blank among numbers, makes all of them text."""
    if series.dtype != object:
        return series
    kinds = set(map(type, series.dropna()))
    is_mixed = len(kinds) > 1 and any(issubclass(kind, str) for kind in kinds)
    if is_mixed and any(issubclass(kind, BYTES) for kind in kinds):
        raise DataError(f'column "{series.name}" has both bytes and text; make all its values one or the other')
    return (
        series.map(lambda value: spell(int(value) if isinstance(value, bool) else value), "ignore")
        if is_mixed
        else series
    )


def _as_series(array: Any) -> Any:
    """With no index, so that it fits any frame."""
    return array.to_pandas(integer_object_nulls=True).array


class PandasBCP(BCPCore):
    """Loads pandas frames into SQL Server."""

    _null_words = (*BCPCore._null_words, "NaT")

    def _as_table(self, data: Any) -> Any:
        data = data.reset_index(drop=True)
        for name, series in data.items():
            data[name] = _of_one_kind(series)
        table = as_arrow(data)
        return table.select([field.name for field in own_columns(table.schema)])

    def _replace_words(self, text: Any) -> Any:
        text = values.replace_words(values.replace_words(text, ("True",), "1"), ("False",), "0")
        return super()._replace_words(text)

    def _rename_columns(self, data: Any, columns: dict[str, str]) -> Any:
        return data.rename(columns=columns)

    def _add_meta_columns(
        self, data: Any, uuid_value: str, add_hash: bool = True, add_uuid: bool = True, add_datetime: bool = True
    ) -> Any:
        data = data.copy(deep=False)
        for name, value in self._meta_values(uuid_value, add_hash, add_uuid, add_datetime).items():
            data[name] = value
        return data

    def _get_frame_columns(self, data: Any) -> list[str]:
        return list(data.columns)

    def _filter_columns(self, data: Any, columns: list[str]) -> Any:
        return data[columns]

    def _reorder_columns(self, data: Any, column_list: list[str]) -> Any:
        return data[column_list]

    def _with_changes(self, data: Any, changes: dict[str, Change]) -> Any:
        changed = data.copy(deep=False)
        for name, (source, change) in changes.items():
            changed[name] = _as_series(change(self._as_table(data[[source]]).column(0)))
        return changed

    def _replace_values(self, data: Any, asset_schema: AssetSchema) -> Any:
        import pandas

        data = super()._replace_values(data, asset_schema)
        for name, series in data.items():
            if series.hasnans and not any(isinstance(value, BYTES) for value in series.dropna().head(1)):
                is_text = isinstance(series.dtype, pandas.StringDtype)
                data[name] = series.fillna("") if is_text else series.astype(object).where(series.notna(), "")
        return data

    def _cleaned(self, data: Any, asset_schema: AssetSchema, disguises: bool = False) -> Any:
        data = data.copy(deep=False)
        for name, kind in data.dtypes.items():
            # numpy's numbers and times need nothing: to Arrow, their NaN and NaT are NULL.
            keeps_nan = kind.kind == "f" and hasattr(kind, "na_value")
            if kind.kind not in "OUb" and not keeps_nan:
                continue
            array = self._as_table(data[[name]]).column(0)
            if keeps_nan or pyarrow.types.is_boolean(array.type) or values.as_text(array) is not None:
                data[name] = _as_series(self._replacer(name, asset_schema, disguises)(array))
        return data


def _expression(place: int, kind: Any, change: Callable[[Any], Any]) -> Any:
    """None for a change that gives a column of this type back as it is."""
    import polars

    nothing = polars.Series(dtype=kind).to_arrow()
    if (changed := change(nothing)) is nothing:
        return None
    becomes = polars.Series(changed).dtype
    return polars.nth(place).map_batches(
        lambda series: polars.Series(change(series.to_arrow())), becomes, is_elementwise=True
    )


class PolarsBCP(BCPCore):
    """Loads polars frames into SQL Server. After _rename_columns, each hook has a LazyFrame."""

    _null_words = (*BCPCore._null_words, "NULL", "null", '""')

    def _with_changes(self, data: Any, changes: dict[str, Change]) -> Any:
        kinds = data.collect_schema()
        places = {name: place for place, name in enumerate(kinds)}
        found = {name: _expression(places[source], kinds[source], change) for name, (source, change) in changes.items()}
        return data.with_columns(each.alias(name) for name, each in found.items() if each is not None)

    def _cleaned(self, data: Any, asset_schema: AssetSchema, disguises: bool = False) -> Any:
        names = data.collect_schema()
        return self._with_changes(data, {name: (name, self._replacer(name, asset_schema, disguises)) for name in names})

    def _read_times(self, data: Any, asset_schema: AssetSchema) -> Any:
        # The original read text into UTC with polars, and its tables show that.
        return self._with_changes(
            data, {name: (name, times.text_in_utc) for name in asset_schema.get_datetime_columns()}
        )

    def _as_source(self, data: Any, names: list[str]) -> Any:
        return data.lazy().select(names)

    def _as_table(self, data: Any) -> Any:
        return super()._as_table(as_arrow(data.lazy().collect()))

    def _rename_columns(self, data: Any, columns: dict[str, str]) -> Any:
        return data.lazy().rename(columns, strict=False)

    def _pre_processing_start_hook(self, data: Any) -> Any:
        return data.lazy()

    def _add_meta_columns(
        self, data: Any, uuid_value: str, add_hash: bool = True, add_uuid: bool = True, add_datetime: bool = True
    ) -> Any:
        import polars

        meta = self._meta_values(uuid_value, add_hash, add_uuid, add_datetime)
        return data.with_columns(polars.lit(value).alias(name) for name, value in meta.items())

    def _get_frame_columns(self, data: Any) -> list[str]:
        return list(data.collect_schema())

    def _filter_columns(self, data: Any, columns: list[str]) -> Any:
        return data.select(columns)

    def _reorder_columns(self, data: Any, column_list: list[str]) -> Any:
        return data.select(column_list)

    def _replace_values(self, data: Any, asset_schema: AssetSchema) -> Any:
        import polars

        texts = (polars.String, polars.Categorical, polars.Enum)
        kinds = data.collect_schema().values()
        marks = [
            polars.nth(place).cast(polars.String).str.contains("[\t\n]")
            for place, kind in enumerate(kinds)
            if kind in texts
        ]
        if marks and REPLACEMENT_FLAG not in AssetSchema(asset_schema).get_columns():
            data = data.with_columns(polars.any_horizontal(marks).fill_null(False).alias(REPLACEMENT_FLAG))
        return super()._replace_values(data, asset_schema)
