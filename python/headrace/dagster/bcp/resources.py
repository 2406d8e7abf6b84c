"""The loaders as Dagster's resources."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from dagster import ConfigurableResource, InitResourceContext
from pydantic import ConfigDict

from headrace.dagster.bcp import connection
from headrace.dagster.bcp.core import BCPCore
from headrace.dagster.bcp.fields import DEFAULTS, normalized
from headrace.dagster.bcp.loaders import PandasBCP, PolarsBCP


@contextmanager
def _yield_for_execution(self: Any, context: InitResourceContext) -> Iterator[Any]:
    setup = self.setup_for_execution
    outcome = setup(context) if inspect.signature(setup).parameters else setup()
    session: Any = contextmanager(lambda: outcome)() if inspect.isgenerator(outcome) else nullcontext()
    with session as yielded:
        try:
            yield (self if yielded is None else yielded).create_resource(context)
        finally:
            self.teardown_after_execution(context)


class Adjustable:
    """For Dagster's classes: setup_for_execution may set fields, may take no context, and may yield."""

    model_config = ConfigDict(hide_input_in_errors=True)

    def __init__(self, **fields: Any) -> None:
        super().__init__(**normalized(fields))
        connection.check_arguments(fields.get("bcp_arguments", ()))

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Not for all, since an asset that is called directly cannot be given a resource that has this method.
        inherited = getattr(cls, "yield_for_execution", None)
        if "setup_for_execution" in vars(cls) and inherited is ConfigurableResource.yield_for_execution:
            cls.yield_for_execution = _yield_for_execution  # type: ignore[attr-defined]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in DEFAULTS or name == "query_params":
            object.__setattr__(self, name, value)
        else:
            super().__setattr__(name, value)

    def setup_for_execution(self, context: InitResourceContext | None = None) -> Any:
        pass


class BCPResource(Adjustable, ConfigurableResource[Any], BCPCore):
    """Loads frames that have an Arrow stream into SQL Server."""


class PandasBCPResource(BCPResource, PandasBCP):
    """Loads pandas frames into SQL Server."""


class PolarsBCPResource(BCPResource, PolarsBCP):
    """Loads polars frames into SQL Server."""
