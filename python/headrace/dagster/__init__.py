"""An IO manager and a resource for Dagster."""

from headrace.dagster.io_manager import HeadraceIOManager
from headrace.dagster.resource import HeadraceResource

__all__ = ["HeadraceIOManager", "HeadraceResource"]
