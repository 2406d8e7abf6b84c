"""Operators for Apache Airflow."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headrace.airflow.operators import DBHoseOperator, HeadraceOperator

__all__ = ["DBHoseOperator", "HeadraceOperator"]


def __getattr__(name: str) -> object:
    # Airflow imports this package for its provider's description, at a time when operators cannot be imported yet.
    if name in __all__:
        return getattr(import_module(".operators", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
