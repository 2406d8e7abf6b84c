"""One server behind a slow link, where compression and parallel slices must pay."""

import asyncio
import contextlib
import copy
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import race as racing
import report
from content import ContentCheck
from movers import HEADRACE, Mover, curl_to_psql, headrace, psql_to_curl
from rig import Job, Rig
from testbed import ClickHouse, Postgres
from testbed.process import HOST

ROUTE = "slow-link"
ROUND_TRIP_SECONDS = 0.04
BYTES_PER_SECOND = 25_000_000
# What one connection may have under way, as TCP's window limits it on a real link.
PIECE_BYTES, PIECES_UNDER_WAY = 65_536, 4
AnyServer = TypeVar("AnyServer", Postgres, ClickHouse)


class Direction:
    """All connections share its rate."""

    def __init__(self) -> None:
        self.free_at = 0.0

    async def carry(self, origin: asyncio.StreamReader, destination: asyncio.StreamWriter) -> None:
        loop, window = asyncio.get_running_loop(), asyncio.Semaphore(PIECES_UNDER_WAY)
        under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def send() -> None:
            piece = b"?"
            while piece:
                await window.acquire()
                piece = await origin.read(PIECE_BYTES)
                self.free_at = max(self.free_at, time.monotonic()) + len(piece) / BYTES_PER_SECOND
                under_way.put_nowait((self.free_at + ROUND_TRIP_SECONDS / 2, piece))

        async def deliver() -> None:
            piece = b"?"
            while piece:
                due, piece = await under_way.get()
                await asyncio.sleep(due - time.monotonic())
                destination.write(piece)
                await destination.drain()
                loop.call_later(ROUND_TRIP_SECONDS / 2, window.release)

        with contextlib.suppress(OSError), contextlib.closing(destination):
            await asyncio.gather(send(), deliver())


def far_away(server: AnyServer) -> AnyServer:
    """The same server at the port of a proxy, which lasts as long as this process."""
    up, down = Direction(), Direction()

    async def connect(client_out: asyncio.StreamReader, client_in: asyncio.StreamWriter) -> None:
        await asyncio.sleep(ROUND_TRIP_SECONDS)
        server_out, server_in = await asyncio.open_connection(HOST, server.port)
        await asyncio.gather(up.carry(client_out, server_in), down.carry(server_out, client_in))

    loop, far = asyncio.new_event_loop(), copy.copy(server)
    far.port = loop.run_until_complete(asyncio.start_server(connect, HOST, 0)).sockets[0].getsockname()[1]
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return far


def through(far_rig: Rig, mover: Mover) -> Mover:
    return replace(mover, move=lambda _, job: mover.move(far_rig, job))


def race(rig: Rig, program: Path, rows: int, rounds: int) -> None:
    def ours(*options: str) -> Mover:
        return headrace(program, " ".join([HEADRACE, *options]), *options)

    # zstd is the default for a ClickHouse on another host, which the proxy's address hides.
    compressing = [
        headrace(program, HEADRACE, "--compression=zstd"),
        ours("--compression=lz4"),
        ours("--compression=none"),
        ours("--compression=none", "--jobs=1"),
    ]
    into_clickhouse, out_of_it = Mover("psql | curl (CSV)", psql_to_curl), Mover("curl | psql (CSV)", curl_to_psql)
    far_clickhouse = replace(rig, clickhouse=far_away(rig.clickhouse))
    far_postgres = replace(rig, postgres=far_away(rig.postgres))
    check = ContentCheck(rig)
    for far, far_rig, route, movers in [
        ("ClickHouse", far_clickhouse, "pg-ch", [*compressing, into_clickhouse]),
        ("ClickHouse", far_clickhouse, "ch-pg", [*compressing, out_of_it]),
        ("PostgreSQL", far_postgres, "pg-ch", [ours(), ours("--jobs=1"), into_clickhouse]),
    ]:
        job = Job(route, "orders", rows)
        outcomes = racing.race(rig, check, job, [through(far_rig, mover) for mover in movers], rounds)
        link = f"{ROUND_TRIP_SECONDS * 1000:.0f} ms and {BYTES_PER_SECOND * 8 / 1e6:.0f} Mbit/s"
        report.print_race(rig, job, outcomes, f", with {link} to {far}")
