"""Compares a table with its source by content, in any row order, through the servers' own SQL."""

import functools

from rig import Engine, Job, Place, Rig

# For each PostgreSQL type, SQL that spells a value the same way on both servers without rounding it.
# ClickHouse's side casts first, because some peers choose column types of their own.
PLAIN: dict[Engine, str] = {"pg": "@::text", "ch": "toString(@)"}
MICROSECONDS: dict[Engine, str] = {
    "pg": "(extract(epoch FROM @) * 1000000)::bigint::text",
    "ch": "toString(toUnixTimestamp64Micro(toDateTime64(@, 6, 'UTC')))",
}
SPELLINGS: dict[str, dict[Engine, str]] = {
    "boolean": {"pg": "@::text", "ch": "toString(toBool(@))"},
    "numeric": {"pg": "trim_scale(@)::text", "ch": "toString(toDecimal128(toString(@), 18))"},
    "double precision": {
        "pg": "encode(float8send(@), 'hex')",
        "ch": "lower(hex(reverse(reinterpretAsFixedString(toFloat64(@)))))",
    },
    "timestamp with time zone": MICROSECONDS,
    "timestamp without time zone": MICROSECONDS,
    "integer[]": {"pg": "@::text", "ch": "translate(toString(@), '[]', '{}')"},
}
# The first 60 bits of a text's MD5, as a number whose sum cannot overflow.
SHARED_HASH: dict[Engine, str] = {
    "pg": "('x' || left(md5(@), 15))::bit(60)::bigint",
    "ch": "toUInt128(bitShiftRight(halfMD5(@), 4))",
}
# Cheaper, but of meaning only to the server that computed it.
OWN_ROW_HASH: dict[Engine, str] = {"pg": "hash_record_extended(whole, 0)", "ch": "cityHash64(tuple(*))"}

PROOF_ROWS = 10


def sum_rows(rig: Rig, place: Place, row_hash: str) -> str:
    return rig.sql(place, f"SELECT count(*), sum({row_hash}) FROM {place.name} AS whole")


def fingerprint(rig: Rig, place: Place, column_types: dict[str, str]) -> str:
    """Equal on both servers when these columns hold the same rows."""
    spelled = (SPELLINGS.get(kind, PLAIN)[place.engine].replace("@", name) for name, kind in column_types.items())
    row = " || '|' || ".join(f"coalesce({value}, '<null>')" for value in spelled)
    return sum_rows(rig, place, SHARED_HASH[place.engine].replace("@", row))


class ContentCheck:
    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.verdicts: dict[tuple[str, int, Engine, str], str] = {}
        self.expected = functools.cache(self.source_fingerprint)

    def source_fingerprint(self, source: Place, *column_types: tuple[str, str]) -> str:
        return fingerprint(self.rig, source, dict(column_types))

    def difference(self, job: Job, place: Place) -> str:
        """Says how a table differs from the job's rows in PostgreSQL; empty when it does not."""
        # Most results repeat an earlier one, which the cheap hash is enough to recognise.
        result = (job.table, job.rows, place.engine, sum_rows(self.rig, place, OWN_ROW_HASH[place.engine]))
        if result not in self.verdicts:
            self.verdicts[result] = self.compare(job, place)
        return self.verdicts[result]

    def compare(self, job: Job, place: Place) -> str:
        source, columns = job.copy_on("pg"), self.rig.column_types(job).items()

        def agrees(*chosen: tuple[str, str]) -> bool:
            return fingerprint(self.rig, place, dict(chosen)) == self.expected(source, *chosen)

        if agrees(*columns):
            return ""
        if (arrived := self.rig.count(place)) != (sent := self.rig.count(source)):
            return f"{arrived:,} rows of {sent:,}"
        differing = [name for name, kind in columns if not agrees((name, kind))]
        return f"wrong values in {', '.join(differing)}" if differing else "values in the wrong rows"


def prove_that_the_check_can_fail(rig: Rig) -> None:
    """Changes one value by a cent on each server, in tables that serve nothing else."""
    job, check = Job("pg-ch", "orders", PROOF_ROWS), ContentCheck(rig)
    rig.load_sources(PROOF_ROWS)
    change = "amount = amount + 0.01 WHERE id = 1"
    updates: dict[Engine, str] = {
        "ch": f"ALTER TABLE orders UPDATE {change} SETTINGS mutations_sync = 1",
        "pg": f"UPDATE bench.orders SET {change}",
    }
    # ClickHouse comes first, so that the check has noted what it expects before PostgreSQL's rows change.
    for engine, update in updates.items():
        place = job.copy_on(engine)
        before = check.difference(job, place)
        rig.sql(place, update)
        after = check.difference(job, place)
        if (before, after) != ("", "wrong values in amount"):
            raise RuntimeError(f"the content check is broken on {engine}: {before!r} before a change, {after!r} after")
