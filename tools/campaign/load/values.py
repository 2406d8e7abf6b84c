"""The types of a load's columns, by PostgreSQL's names, and the values at their edges.

A cell is None for NULL, or else the one spelling that the model has for its value."""

import decimal
import functools
import re

Cell = str | None
Value = tuple[str, str]  # a family of types, and a cell

SMALL_INTEGERS = ("0", "-1", "7", "32767", "-32768")
PRICES = ("0", "0.01", "-1.5", "19.99", "9999999.99", "-9999999.99", "NaN")
WORDS = (
    *("", " ", "a ", "NULL", r"\N", "007", "1.10", "it's", '"', '""', "\\", "\\'", "a\tb", "a\nb", "\r\n", "a,b"),
    *("'); DROP TABLE t; --", "%s {stage} $1 ?", "é", "e\u0301", "Größe 𝄞 😀", "\ufeff", "\\.", "\x1a", "a\0b"),
)
VALUES = {
    "smallint": SMALL_INTEGERS,
    "bigint": (*SMALL_INTEGERS, "32768", "-2147483649", str(2**53 + 1), str(2**63 - 1), str(-(2**63))),
    "numeric(9,2)": PRICES,
    "numeric(30,10)": (*PRICES, "1.005", "10000000", "0.0000000001", "-99999999999999999999.9999999999"),
    "double precision": (
        *("0.0", "-0.0", "0.1", "-1.5", "0.30000000000000004", "1e+23", "5e-324", "1.7976931348623157e+308"),
        *("nan", "inf", "-inf"),
    ),
    "boolean": ("0", "1"),
    "varchar(40)": WORDS,
    "text": (*WORDS, "x" * 41, "ü'\\" * 3000),
    "bytea": ("", "00", "5c4e", "ff00fe", "0a0d09", "27225c", bytes(range(256)).hex()),
    "date": (
        *("1970-01-01", "1969-12-31", "2024-02-29", "1900-01-01", "2299-12-31"),
        *("1582-10-10", "0001-01-01", "9999-12-31", "infinity"),
    ),
    "timestamp": (
        *("1970-01-01 00:00:00", "1969-12-31 23:59:59.999999", "2024-03-31 02:30:00.000001"),
        *("2038-01-19 03:14:08.5", "0001-01-01 00:00:00", "9999-12-31 23:59:59.999999", "infinity"),
    ),
    "uuid": ("00000000-0000-0000-0000-000000000000", "01234567-89ab-cdef-fedc-ba9876543210"),
}
NARROWER = {"bigint": "smallint", "numeric(30,10)": "numeric(9,2)", "text": "varchar(40)"}
WIDER = {narrow: wide for wide, narrow in NARROWER.items()}
FAMILIES = {"smallint": "bigint", "numeric(9,2)": "numeric", "numeric(30,10)": "numeric", "varchar(40)": "text"}

# What some systems cannot hold.
ONLY_IN_POSTGRES = {("numeric", "NaN"), ("date", "infinity"), ("timestamp", "infinity")}
NAN_AND_NEGATIVE_ZERO = {("double precision", "nan"), ("double precision", "-0.0")}
INFINITIES = {("double precision", "inf"), ("double precision", "-inf")}
LAST_TIMESTAMP = {("timestamp", "9999-12-31 23:59:59.999999")}
FAR_DAYS = {("date", "1582-10-10"), ("date", "0001-01-01"), ("date", "9999-12-31")}
FAR_DAYS |= {("timestamp", "0001-01-01 00:00:00"), *LAST_TIMESTAMP}
LONG_DECIMAL = {("numeric", "-99999999999999999999.9999999999")}
NUL = {("text", "a\0b")}


def family(type: str) -> str:
    return FAMILIES.get(type, type)


def cell_of(type: str, value: object) -> Cell:
    """From what a client gave: text, bytes or an object of Python."""
    if value is None:
        return None
    if isinstance(value, bytes):
        value = value.hex() if type == "bytea" else value.decode(errors="surrogateescape")
    return respell(family(type), str(value))


@functools.lru_cache(maxsize=10_000)
def respell(family: str, text: str) -> str:
    """Text that is no value of the family stays as it is, and so equals no cell of the model."""
    try:
        match family:
            case "numeric":
                return format(decimal.Decimal(text).normalize(decimal.Context(prec=100)), "f")
            case "double precision":
                return repr(float(text))
            case "boolean":
                return {"t": "1", "true": "1", "f": "0", "false": "0"}.get(text.lower(), text)
            case "bytea":
                return text.removeprefix("\\x").lower()
            case "timestamp":
                clock = re.sub(r"(Z|\+00|\+00:00)$", "", text).replace("T", " ")
                return clock.rstrip("0").rstrip(".") if "." in clock else clock
    except (ValueError, decimal.InvalidOperation):
        pass
    return text
