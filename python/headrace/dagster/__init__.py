"""An IO manager and a resource for Dagster, and the classes of dagster-mssql-bcp."""

from headrace.dagster.bcp.asset_schema import AssetSchema
from headrace.dagster.bcp.core import BCPCore
from headrace.dagster.bcp.io_managers import BCPIOManagerCore, PandasBCPIOManager, PolarsBCPIOManager
from headrace.dagster.bcp.loaders import PandasBCP, PolarsBCP
from headrace.dagster.bcp.resources import BCPResource, PandasBCPResource, PolarsBCPResource
from headrace.dagster.io_manager import HeadraceIOManager
from headrace.dagster.resource import HeadraceResource

__all__ = [
    "AssetSchema",
    "BCPCore",
    "BCPIOManagerCore",
    "BCPResource",
    "HeadraceIOManager",
    "HeadraceResource",
    "PandasBCP",
    "PandasBCPIOManager",
    "PandasBCPResource",
    "PolarsBCP",
    "PolarsBCPIOManager",
    "PolarsBCPResource",
]
