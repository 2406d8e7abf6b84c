"""A source's tables, and random transactions and schema changes on them."""

import random
from collections.abc import Callable

from campaign.databases import Database, PostgresDatabase
from campaign.writers import attempt, pause

ACCOUNTS, OPENING_BALANCE, KEYS = 20, 1000, 60

# Money moves between checking and savings, and the ledger has a row for each transfer. These three tables are never
# given a reason to be read in full, which would hide a lost or repeated change.
TOTALS = """SELECT (SELECT sum(balance) FROM checking) + (SELECT sum(balance) FROM savings),
                   (SELECT sum(balance) FROM savings) - (SELECT sum(amount) FROM ledger)"""
RIGHT_TOTALS: tuple[str, ...] = (str(2 * ACCOUNTS * OPENING_BALANCE), str(ACCOUNTS * OPENING_BALANCE))

KEYLESS = frozenset({"ledger", "tags"})


def key_size(table: str) -> int:
    """How many of a table's first columns tell its rows apart."""
    return 2 if table == "pairs" or table in KEYLESS else 1


class Bank:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.is_postgres = isinstance(database, PostgresDatabase)
        self.names = 0
        self.name_width = 20
        self.added_columns: list[str] = []
        self.branches: list[str] = []
        self.comparable: set[str] = set()  # the tables that a run has a reason to read in full
        self.recent: set[str] = set()  # the schema changes that the target may still lack

    def has_redefined(self) -> bool:
        return bool(self.comparable) or any(not change.startswith("TRUNCATE") for change in self.recent)

    def forget_changes(self) -> None:
        """Once the target has them all."""
        self.comparable.clear()
        self.recent.clear()

    def create(self, *, logs_large_values: bool) -> None:
        accounts = ", ".join(f"({n}, {OPENING_BALANCE})" for n in range(ACCOUNTS))
        items = ", ".join(f"({n}, {n}, 'first', 0, repeat('{n:04}', 900))" for n in range(0, KEYS, 2))
        whole_rows = "ALTER TABLE ledger REPLICA IDENTITY FULL; ALTER TABLE tags REPLICA IDENTITY FULL;"
        whole_rows += "ALTER TABLE items REPLICA IDENTITY FULL;" if logs_large_values else ""
        out_of_line = "ALTER TABLE items ALTER body SET STORAGE EXTERNAL;"
        self.database.sql(f"""
            CREATE TABLE checking (id int PRIMARY KEY, balance bigint NOT NULL);
            CREATE TABLE savings (id int PRIMARY KEY, balance bigint NOT NULL);
            CREATE TABLE ledger (account int, amount int);
            CREATE TABLE items (id int PRIMARY KEY, code int UNIQUE, name varchar(20), amount int, body text);
            CREATE TABLE pairs (region varchar(8), id int, amount int, PRIMARY KEY (region, id));
            CREATE TABLE tags (id int, name varchar(20));
            {whole_rows + out_of_line if self.is_postgres else ""}
            INSERT INTO checking VALUES {accounts};
            INSERT INTO savings VALUES {accounts};
            INSERT INTO ledger VALUES (0, 0);
            INSERT INTO items VALUES {items}""")

    def columns(self, table: str) -> str:
        schema = "current_schema" if self.is_postgres else "database()"
        names = self.database.sql(f"""SELECT column_name FROM information_schema.columns
                                      WHERE table_schema = {schema} AND table_name = '{table}' ORDER BY ordinal_position""")
        return ", ".join(names.split())

    def insert(self, into: str, rows: str) -> str:
        """Leaves out the rows whose key is taken."""
        if self.is_postgres:
            return f"INSERT INTO {into} VALUES {rows} ON CONFLICT DO NOTHING"
        return f"INSERT IGNORE INTO {into} VALUES {rows}"

    def pause(self, chance: random.Random) -> str:
        return pause(self.database, chance)

    def transfer(self, chance: random.Random) -> str:
        payer, payee, amount = chance.randrange(ACCOUNTS), chance.randrange(ACCOUNTS), chance.randint(-9, 9)
        return f"""UPDATE checking SET balance = balance - ({amount}) WHERE id = {payer};
                   INSERT INTO ledger VALUES ({payer}, {amount});
                   UPDATE savings SET balance = balance + ({amount}) WHERE id = {payee}"""

    def change_item(self, chance: random.Random) -> str:
        key, other, number = chance.randrange(KEYS), chance.randrange(KEYS), chance.randrange(10**9)
        name = chance.choice(["NULL", "''", f"'é✓{number}'", f"repeat('w', {self.name_width})"])
        body = chance.choice(["NULL", "'short'", f"repeat('{number:09}', 500)"])
        column = chance.choice(["amount", *self.added_columns])
        return chance.choice(
            [
                self.insert("items (id, code, name, amount, body)", f"({key}, {number}, {name}, 0, {body})"),
                self.insert("items (id, code, body)", f"({key}, {number}, {body})"),
                f"UPDATE items SET {column} = {number}, name = {name} WHERE id BETWEEN {key} AND {key + 3}",
                f"UPDATE items SET body = {body} WHERE id = {key}",
                f"DELETE FROM items WHERE id = {key}",
                f"DELETE FROM items WHERE id = {other}; UPDATE items SET id = {other} WHERE id = {key}",
                self.swap_codes(key, other),
            ]
        )

    def swap_codes(self, key: int, other: int) -> str:
        """Row by row the unique values never clash, but a target that applies only the outcome sees them do so."""
        if self.is_postgres:
            keep = "SELECT set_config('bank.{0}', (SELECT code::text FROM items WHERE id = {1}), true)"
            kept = "nullif(current_setting('bank.{0}'), '')::int"
        else:
            keep, kept = "SET @{0} = (SELECT code FROM items WHERE id = {1})", "@{0}"
        return f"""{keep.format("a", key)}; {keep.format("b", other)};
                   UPDATE items SET code = NULL WHERE id = {key};
                   UPDATE items SET code = {kept.format("a")} WHERE id = {other};
                   UPDATE items SET code = {kept.format("b")} WHERE id = {key}"""

    def change_pairs(self, chance: random.Random) -> str:
        (region, other), key = chance.sample(["north", "south", "é"], 2), chance.randrange(KEYS)
        rows = ", ".join(f"('{region}', {key + n}, {n})" for n in range(chance.choice([1, 5, 300])))
        return chance.choice(
            [
                self.insert("pairs", rows),
                f"UPDATE pairs SET amount = amount + 1 WHERE region = '{region}' AND id % 3 = {key % 3}",
                f"DELETE FROM pairs WHERE region = '{region}' AND id > {key}",
                f"DELETE FROM pairs WHERE region = '{other}'; UPDATE pairs SET region = '{other}' WHERE region = '{region}'",
            ]
        )

    def change_tags(self, chance: random.Random) -> str:
        key = chance.randrange(5)
        one = f"ctid = (SELECT min(ctid) FROM tags WHERE id = {key})" if self.is_postgres else f"id = {key} LIMIT 1"
        return chance.choice(
            [
                f"INSERT INTO tags VALUES ({key}, 'twin'), ({key}, 'twin'), ({key}, NULL)",
                f"DELETE FROM tags WHERE {one}",
                f"DELETE FROM tags WHERE id = {key} AND name IS NULL",
                f"UPDATE tags SET name = 'other' WHERE {one}",
            ]
        )

    def change_branch(self, chance: random.Random) -> str:
        table, key = chance.choice(self.branches or ["none"]), chance.randrange(KEYS)
        choices = [self.insert(table, f"({key}, 0)"), f"UPDATE {table} SET amount = amount + 1 WHERE id < {key}"]
        return chance.choice(choices) if self.branches else self.transfer(chance)

    def transaction(self, chance: random.Random) -> str:
        steps: list[Callable[[random.Random], str]] = [self.transfer, self.change_item] * 3
        steps += [self.change_pairs, self.change_tags, self.change_branch, self.pause]
        statements = [chance.choice(steps)(chance) for _ in range(chance.randint(1, 5))]
        if chance.random() < 0.3:
            first = chance.randrange(len(statements))
            statements.insert(chance.randint(first + 1, len(statements)), "ROLLBACK TO SAVEPOINT s")
            statements.insert(first, "SAVEPOINT s")
        return ";\n".join(["BEGIN", *statements, "ROLLBACK" if chance.random() < 0.1 else "COMMIT", self.pause(chance)])

    def write(self, chance: random.Random) -> None:
        attempt(self.database, ";\n".join(self.transaction(chance) for _ in range(10)))

    def change_schema(self, chance: random.Random) -> str:
        """Returns the statement. A crash may leave open whether it took effect, so writers use only what surely did."""
        self.names += 1
        column, branch, width = f"added_{self.names}", f"branch_{self.names}", 20 + self.names
        retype = "ALTER TABLE {} ALTER {} TYPE {}" if self.is_postgres else "ALTER TABLE {} MODIFY {} {}"
        emptied, widened = chance.choice(["items", "pairs", "tags"]), chance.choice(["items", "pairs"])
        changes = {
            "truncate": f"TRUNCATE {emptied}",
            "column": f"ALTER TABLE items ADD {column} int",
            "default": f"ALTER TABLE items ADD {column} int DEFAULT 7",
            "longer": retype.format("items", "name", f"varchar({width})"),
            "wider": retype.format(widened, "amount", "bigint"),
            "table": f"CREATE TABLE {branch} (id int PRIMARY KEY, amount int); INSERT INTO {branch} VALUES (1, 1)",
        }
        change = chance.choice(["truncate", *changes])
        if change == "default" or (change == "longer" and not self.is_postgres):
            self.comparable.add("items")
        # After a TRUNCATE, PostgreSQL's catalog no longer shows whether a new column had a default.
        self.recent.add(changes[change] if change == "truncate" else change)
        if self.is_postgres and self.recent >= {"column", "TRUNCATE items"}:
            self.comparable.add("items")
        if "TRUNCATE tags" in self.recent:  # it has no key, and rows may be deleted afterwards
            self.comparable.add("tags")
        if change == "wider":
            self.comparable.add(widened)
        if not attempt(self.database, changes[change]):
            return f"{changes[change]} (failed)"
        if change in ("column", "default"):
            self.added_columns.append(column)
        elif change == "longer":
            self.name_width = width
        elif change == "table":
            self.branches.append(branch)
        return changes[change]
