"""The names and settings of DBHose's API."""

import os
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import NamedTuple


class MoveType(NamedTuple):
    description: str
    requires_partition: bool = False
    requires_filter: bool = False
    use_temp_table: bool = False


class MoveMethod(MoveType, Enum):
    APPEND = MoveType("Add the new rows to the old ones", use_temp_table=True)
    REWRITE = MoveType("Replace all rows", use_temp_table=True)
    DELETE = MoveType("Replace the rows whose source_filter values were loaded", requires_filter=True)
    REPLACE = MoveType("Replace the partitions that have new rows", requires_partition=True)
    AUTO = MoveType("DELETE given a source_filter, else REPLACE if there are partitions, else REWRITE")
    CUSTOM = MoveType("Run custom_move_sql")

    append = APPEND
    rewrite = REWRITE
    delete = DELETE
    replace = REPLACE
    auto = AUTO
    custom = CUSTOM


class DQType(NamedTuple):
    description: str
    generate_queryes: bool = False  # DBHose's spelling
    need_source_table: bool = False


class DQCheck(DQType, Enum):
    empty = DQType("There are rows")
    uniq = DQType("No row occurs twice")
    future = DQType("No date is more than a month ahead", generate_queryes=True)
    infinity = DQType("No value is infinite", generate_queryes=True)
    nan = DQType("No value is NaN", generate_queryes=True)
    total = DQType("The comparison object has as many rows", need_source_table=True)
    sum = DQType("The comparison object has the same sums", generate_queryes=True, need_source_table=True)


class DumperMode(IntEnum):
    TEST = 0
    DEBUG = 1
    PROD = 2
    PRODUCTION = PROD


class DumpFormat(IntEnum):
    BINARY = 0
    CSV = 1


class IsolationLevel(str, Enum):
    uncommitted = "READ UNCOMMITTED"
    committed = "READ COMMITTED"
    repeatable = "REPEATABLE READ"
    serializable = "SERIALIZABLE"

    UNCOMMITTED = uncommitted
    COMMITTED = committed
    REPEATABLE = repeatable
    SERIALIZABLE = serializable


class CompressionMethod(IntEnum):
    """The values are the codes in a dump's header."""

    NONE = 0x02
    LZ4 = 0x82
    ZSTD = 0x90
    GZIP = 0x99
    SNAPPY = 0x9F


class CompressionLevel:
    NO_COMPRESSION = 0
    FAST_COMPRESSION = 1
    DEFAULT_COMPRESSION = 6
    HIGH_COMPRESSION = 9
    ULTRA_COMPRESSION = 20
    GZIP_VOID = 0
    GZIP_FAST = 1
    GZIP_DEFAULT = 6
    GZIP_HIGH = 9
    LZ4_FAST = 1
    LZ4_DEFAULT = 1
    LZ4_BALANCED = 9
    LZ4_HIGH = 16
    LZ4_ULTRA = 20
    SNAPPY_DEFAULT = 0
    ZSTD_FASTEST = -50
    ZSTD_FAST = -5
    ZSTD_DEFAULT = 3
    ZSTD_BALANCED = 10
    ZSTD_HIGH = 19
    ZSTD_ULTRA = 20
    ZSTD_MAX = 22


class Timeout:
    """In seconds."""

    DBMS_1_MINUTES_TIMEOUT_SEC = 60
    DBMS_5_MINUTES_TIMEOUT_SEC = 300
    DBMS_30_MINUTES_TIMEOUT_SEC = 1800
    DBMS_1_HOUR_TIMEOUT_SEC = 3600
    DBMS_2_HOUR_TIMEOUT_SEC = 7200
    POSTGRES_DEFAULT_TIMEOUT = 1800
    GREENPLUM_DEFAULT_TIMEOUT = 7200
    CLICKHOUSE_DEFAULT_TIMEOUT = 300
    KAFKA_DEFAULT_TIMEOUT = 60


@dataclass
class StagingConfig:
    use_origin: bool = False
    drop_after: bool = True
    random_suffix: bool = True


@dataclass
class DQConfig:
    disabled_checks: list[DQCheck] = field(default_factory=list)
    custom_queries: list[str | os.PathLike[str]] = field(default_factory=list)
    exclude_columns: list[str] = field(default_factory=list)
    filter_columns: list[str] = field(default_factory=list)
    column_mapping: dict[str, str] = field(default_factory=dict)
    comparison_object: str | None = None
    use_destination_conn: bool = False
