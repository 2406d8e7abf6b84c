"""The packets of TDS, and the TLS handshake that travels inside them."""

import socket
import ssl
import struct
from enum import IntEnum
from typing import Any

HEADER = struct.Struct(">BBHHBB")
LAST_PACKET, IGNORE_MESSAGE = 1, 2


class Kind(IntEnum):
    BATCH = 0x01
    RPC = 0x03
    REPLY = 0x04
    ATTENTION = 0x06
    BULK = 0x07
    TRANSACTION = 0x0E
    LOGIN = 0x10
    PRELOGIN = 0x12


class ProtocolError(Exception):
    """The client sent what the specification does not allow, or what this server was never taught."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise ProtocolError(complaint)


def utf16(text: str) -> bytes:
    return text.encode("utf-16-le")


class Reader:
    """Walks through one message."""

    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0

    def __bool__(self) -> bool:
        return self.position < len(self.data)

    def take(self, size: int) -> bytes:
        start, self.position = self.position, self.position + size
        require(self.position <= len(self.data), "the message ends too soon")
        return self.data[start : self.position]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def fields(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def text(self, length_size: int) -> str:
        return self.take(2 * self.number(length_size)).decode("utf-16-le")

    def rest(self) -> bytes:
        return self.take(len(self.data) - self.position)


class Link:
    """One client's connection. `receive` raises EOFError once the client has gone."""

    def __init__(self, client: socket.socket) -> None:
        self.client = client
        self.packet_size = 4096
        self.tls: ssl.SSLObject | None = None
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()

    def _read_some(self, most: int) -> bytes:
        if not self.tls:
            return self.client.recv(most)
        while True:
            try:
                return self.tls.read(most)
            except ssl.SSLWantReadError:
                if not (sealed := self.client.recv(65536)):
                    return b""
                self.incoming.write(sealed)

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (piece := self._read_some(size - len(data))):
                raise EOFError
            data += piece
        return data

    def receive(self) -> tuple[Kind, bytes | None]:
        """A whole message; None in place of one that the client took back half-way."""
        kinds, parts, status = set(), [], 0
        while not status & LAST_PACKET:
            kind, status, size, *_ = HEADER.unpack(self._read(HEADER.size))
            require(HEADER.size <= size <= self.packet_size, f"a packet of {size} bytes")
            kinds.add(kind)
            parts.append(self._read(size - HEADER.size))
        require(len(kinds) == 1, "a message changes its kind")
        return Kind(kind), None if status & IGNORE_MESSAGE else b"".join(parts)

    def send(self, message: bytes, kind: Kind = Kind.REPLY) -> None:
        room = self.packet_size - HEADER.size
        parts = [message[start : start + room] for start in range(0, len(message), room)]
        data = b"".join(
            HEADER.pack(kind, number == len(parts), HEADER.size + len(part), 51, number % 256, 0) + part
            for number, part in enumerate(parts, 1)
        )
        if self.tls:
            self.tls.write(data)
            data = self.outgoing.read()
        self.client.sendall(data)

    def start_tls(self, context: ssl.SSLContext) -> None:
        tls = context.wrap_bio(self.incoming, self.outgoing, server_side=True)
        while not tls.version():
            self.incoming.write(self.receive()[1] or b"")
            try:
                tls.do_handshake()
            except ssl.SSLWantReadError:
                pass
            finally:
                self.send(self.outgoing.read(), Kind.PRELOGIN)
        self.tls = tls
