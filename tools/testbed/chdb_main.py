"""Runs ClickHouse's command line from its embedded build: chdb_main.py LIBRARY ARGUMENT..."""

import ctypes
import os
import sys


def main() -> None:
    library = ctypes.CDLL(sys.argv[1])
    library.chdb_query_cmdline.restype = ctypes.c_void_p
    library.chdb_result_error.argtypes = [ctypes.c_void_p]
    library.chdb_result_error.restype = ctypes.c_char_p
    arguments = [b"clickhouse", *map(os.fsencode, sys.argv[2:])]
    result = library.chdb_query_cmdline(len(arguments), (ctypes.c_char_p * len(arguments))(*arguments))
    sys.exit(os.fsdecode(library.chdb_result_error(result) or b"") or None)


if __name__ == "__main__":
    main()
