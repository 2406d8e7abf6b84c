"""The hooks for pandas and for polars. Each takes and gives its own library's frame, since users override them."""

from collections.abc import Callable
from typing import Any

import pyarrow

from headrace import DataError
from headrace._rows import spell
from headrace._sources import as_arrow
from headrace.dagster.bcp import values
from headrace.dagster.bcp.asset_schema import AssetSchema
from headrace.dagster.bcp.core import BCPCore


def _of_one_kind(series: Any) -> Any:
    """Text among other objects, as a blank among numbers, makes all of them text."""
    if series.dtype != object:
        return series
    kinds = set(map(type, series.dropna()))
    is_mixed = len(kinds) > 1 and any(issubclass(kind, str) for kind in kinds)
    if is_mixed and any(issubclass(kind, bytes | bytearray | memoryview) for kind in kinds):
        raise DataError(f'column "{series.name}" has both bytes and text; make all its values one or the other')
    return (
        series.map(lambda value: spell(int(value) if isinstance(value, bool) else value), "ignore")
        if is_mixed
        else series
    )


class PandasBCP(BCPCore):
    """Loads pandas frames into SQL Server."""

    _null_words = (*BCPCore._null_words, "NaT")

    def _as_table(self, data: Any) -> Any:
        data = data.reset_index(drop=True)
        for name, series in data.items():
            data[name] = _of_one_kind(series)
        return as_arrow(data)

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

    def _replace_values(self, data: Any, asset_schema: AssetSchema) -> Any:
        data = data.copy(deep=False)
        for name, kind in data.dtypes.items():
            # numpy's numbers and times need nothing: to Arrow, their NaN and NaT are NULL.
            keeps_nan = kind.kind == "f" and hasattr(kind, "na_value")
            if kind.kind not in "OUb" and not keeps_nan:
                continue
            array = self._as_table(data[[name]]).column(0)
            if keeps_nan or pyarrow.types.is_boolean(array.type) or values.as_text(array) is not None:
                data[name] = self._replacer(name, asset_schema)(array).to_pandas(integer_object_nulls=True).array
        return data


def _on_series(replace: Callable[[Any], Any]) -> Callable[[Any], Any]:
    import polars

    return lambda series: polars.Series(replace(series.to_arrow()))


class PolarsBCP(BCPCore):
    """Loads polars frames into SQL Server. After _rename_columns, each hook has a LazyFrame."""

    _null_words = (*BCPCore._null_words, "NULL", "null", '""')

    def _offsets(self, times: Any) -> Any:
        # The original read text into UTC, and the hashes of its tables show that.
        return values.offsets(times if values.as_text(times) is None else pyarrow.nulls(len(times)))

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

        changes = []
        for place, (name, kind) in enumerate(data.collect_schema().items()):
            if kind.is_float() or kind in (polars.String, polars.Categorical, polars.Enum, polars.Boolean):
                replace = _on_series(self._replacer(name, asset_schema))
                becomes = replace(polars.Series(dtype=kind)).dtype
                changes.append(polars.nth(place).map_batches(replace, becomes, is_elementwise=True))
        return data.with_columns(changes)
