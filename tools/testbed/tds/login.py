"""From a client's first packet to its first statement."""

import ssl
import struct
from dataclasses import dataclass

from testbed.tds import tokens
from testbed.tds.columns import COLLATION
from testbed.tds.packets import Kind, Link, Reader, require

VERSION, ENCRYPTION, TOKEN_LOGIN, LAST_OPTION = 0x00, 0x01, 0x06, 0xFF
ENCRYPT_OFF, ENCRYPT_UNSUPPORTED = b"\0", b"\2"
TOKEN_FEATURE = 0x02
SERVER_VERSION, TDS_7_4 = bytes([16, 0, 16, 0]), bytes.fromhex("74000004")
DATABASE_CHANGE, PACKET_SIZE_CHANGE, COLLATION_CHANGE = 1, 4, 7


@dataclass(frozen=True)
class Login:
    user: str
    password: str
    application: str
    database: str
    token: str | None
    encrypted: bool
    packet_size: int


def receive(link: Link, wanted: Kind) -> bytes:
    kind, message = link.receive()
    require(kind == wanted and message, f"{kind.name} in place of {wanted.name}")
    return message or b""


def negotiate(link: Link, tls: ssl.SSLContext) -> None:
    message = receive(link, Kind.PRELOGIN)
    reader, asked = Reader(message), {}
    while (option := reader.number(1)) != LAST_OPTION:
        start, size = reader.fields(">HH")
        asked[option] = message[start : start + size]
    encrypts = asked[ENCRYPTION] not in (ENCRYPT_OFF, ENCRYPT_UNSUPPORTED)
    answers = {VERSION: SERVER_VERSION + bytes(2), ENCRYPTION: b"\1" if encrypts else ENCRYPT_UNSUPPORTED}
    if TOKEN_LOGIN in asked:
        answers[TOKEN_LOGIN] = b"\1"
    table, values = b"", b""
    for option, value in answers.items():
        table += struct.pack(">BHH", option, 5 * len(answers) + 1 + len(values), len(value))
        values += value
    link.send(table + bytes([LAST_OPTION]) + values)
    if encrypts:
        link.start_tls(tls)


def read_login(link: Link, tls: ssl.SSLContext) -> Login:
    negotiate(link, tls)
    message = receive(link, Kind.LOGIN)

    def field(index: int, unit: int = 2) -> bytes:
        start, length = struct.unpack_from("<HH", message, 36 + 4 * index)
        return message[start : start + unit * length]

    features = {}
    if extension := field(5, unit=1):
        reader = Reader(message[int.from_bytes(extension, "little") :])
        while (feature := reader.number(1)) != LAST_OPTION:
            features[feature] = reader.take(reader.number(4))
    token = Reader(features.get(TOKEN_FEATURE, b"")[1:])
    password = bytes((byte << 4 & 0xF0 | byte >> 4) ^ 0x5A for byte in field(2))
    return Login(
        user=field(1).decode("utf-16-le"),
        password=password.decode("utf-16-le"),
        application=field(3).decode("utf-16-le"),
        database=field(8).decode("utf-16-le"),
        token=token.take(token.number(4)).decode("utf-16-le") if token else None,
        encrypted=link.tls is not None,
        packet_size=struct.unpack_from("<I", message, 8)[0] or link.packet_size,
    )


def welcome(link: Link, login: Login) -> None:
    sizes = (tokens.short_text(str(size)) for size in (login.packet_size, link.packet_size))
    link.send(
        tokens.environment(DATABASE_CHANGE, tokens.short_text(login.database))
        + tokens.environment(COLLATION_CHANGE, bytes([len(COLLATION)]) + COLLATION)
        + tokens.sized(tokens.LOGIN_ACK, b"\1" + TDS_7_4 + tokens.short_text("Microsoft SQL Server") + SERVER_VERSION)
        + tokens.environment(PACKET_SIZE_CHANGE, *sizes)
        + (struct.pack("<BBIB", tokens.FEATURE_ACK, TOKEN_FEATURE, 0, LAST_OPTION) if login.token else b"")
        + tokens.done()
    )
    link.packet_size = login.packet_size
