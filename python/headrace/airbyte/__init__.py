"""An Airbyte source as a class to inherit from."""

from headrace.airbyte.source import AirbyteDataSource, StreamInfo

__all__ = ["AirbyteDataSource", "StreamInfo"]
