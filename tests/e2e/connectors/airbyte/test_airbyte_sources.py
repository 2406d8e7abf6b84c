"""Airbyte's own sources, and the Python class."""

import json
import subprocess
import sys

import pyarrow
import pytest
from airbytes import INTEGER, STRING, Engine, control, record, rows, state, stream
from deltas import Delta
from files import save
from support import copy, report, wait_until

import headrace
from headrace.airbyte import AirbyteDataSource, StreamInfo
from testbed import airbyte


def config(folder, **settings):
    return "--source-config", save(folder / "config.json", json.dumps(settings))


def test_faker_is_synced_in_increments(pg, tmp_path):
    faker = (airbyte.address("faker"), pg, *config(tmp_path, count=50, seed=1, parallelism=1, always_updated=False))
    sync = ("--incremental", "--mode", "upsert", "--raw", "--checkpoint", "0")
    assert copy(*faker, *sync)["warnings"] == []
    assert pg.sql("SELECT count(*), count(DISTINCT id) FROM users") == "50\t50"
    assert pg.sql("SELECT count(*), pg_typeof(min(price)) FROM products") == "50\tnumeric"
    for table in ("users", "products", "purchases"):
        by_server = f"SELECT (jsonb_populate_record(NULL::{table}, _airbyte_data)).* FROM _airbyte_raw_{table}"
        assert pg.rows(f"SELECT * FROM {table} ORDER BY id") == pg.rows(f"{by_server} ORDER BY id") != []
    assert copy(*faker, *sync)["rows_read"] == 0


def test_hardcoded_records_come_through_an_image(ch, tmp_path):
    image = "airbyte/source-hardcoded-records:0.0.48"
    engine = Engine(tmp_path / "engine", {image: airbyte.command("hardcoded-records")})
    copy(f"airbyte+docker:{image}", ch, *config(tmp_path, count=30), env={"PATH": str(engine.folder)})
    assert ch.tables() == ["customers", "dummy_fields", "products"]
    assert ch.rows("SELECT count(), any(make), sum(price) FROM products") == [["30", "Mazda", "86070"]]
    customer = (
        "SELECT DISTINCT id, created_at, verified_email, JSONExtractString(default_address, 'zip') FROM customers"
    )
    assert ch.rows(customer) == [["6569096478909", "2023-04-13 09:30:04.000000", "true", "07410"]]


def test_the_file_source_is_inspected_and_falls_back_to_a_full_refresh(lite, tmp_path):
    people = save(tmp_path / "people.csv", "id,name,score\n1,Zoë,1.5\n2,Bo,\n")
    settings = config(tmp_path, dataset_name="people", format="csv", url=str(people), provider={"storage": "local"})
    found = report("inspect", airbyte.address("file"), *settings)
    assert "dataset_name" in found["spec"]["connectionSpecification"]["required"]
    assert [column["name"] for column in found["tables"][0]["columns"]] == ["id", "name", "score"]

    (warning,) = copy(airbyte.address("file"), lite, *settings, "--incremental", "--mode", "append")["warnings"]
    assert "is read in full" in warning
    assert lite.rows("SELECT id, name, score FROM people") == [["1.0", "Zoë", "1.5"], ["2.0", "Bo", r"\N"]]


def source_class(**attributes):
    class Shop(AirbyteDataSource):
        airbyte_name = "airbyte-shop"
        credentials_schema = {"type": "object", "properties": {"token": {"type": "string", "minLength": 8}}}  # noqa: RUF012
        params_schema = {"type": "object", "properties": {"port": {"type": "integer"}}, "required": ["port"]}  # noqa: RUF012
        saved = None

        @classmethod
        def get_name(cls):
            return "Shop"

        @classmethod
        def get_description(cls):
            return "A shop"

        def save_credentials(self):
            self.saved = dict(self.credentials)

    return type("Shop", (Shop,), attributes)


def test_the_class_introspects_loads_and_syncs(scripted, lite):
    scripted.has(stream("a*", {"id": INTEGER, "v": INTEGER, "w": INTEGER}), stream("ab", supported_sync_modes=[]))
    overrides = {"cursor_overrides": {"a*": ["w"]}, "primary_key_overrides": {"a*": ["id", "v"]}}
    shop = source_class(command=scripted.command, **overrides)({"token": "12345678"}, {"port": 1})
    assert shop.introspect() == {
        "a*": StreamInfo({"id": "bigint", "v": "bigint", "w": "bigint"}, "w", ["id", "v"], True),
        "ab": StreamInfo({"id": "bigint", "v": "bigint"}, "v", ["id"], False),
    }
    scripted.sends(rows("a*", (1, 1), (1, 2)), state("a*", {"at": 1}))
    assert [shop.load(lite.url, ["a*"]).rows_written for _ in range(2)] == [2, 2]
    assert json.loads(scripted.calls("read")[-1]["config"]) == {"port": 1, "token": "12345678"}
    assert lite.tables() == ["a*"]

    scripted.sends(record("a*", {"id": 1, "v": 2, "w": 5}), state("a*", {"at": 2}))
    assert "stream ab is read in full" in shop.sync(lite.url).warnings[0]
    assert lite.rows('SELECT v, w FROM "a*" ORDER BY v') == [["1", r"\N"], ["2", "5"]]
    shop.sync(lite.url, ["a*"])
    assert scripted.given_state[0]["stream"]["stream_state"] == {"at": 2}
    assert "airbyte-shop" in json.dumps(report("state", "show", lite))
    shop.sync(lite.url, {"a*": {"airbyte_cursor_field": ["v"]}}, use_state=False)
    assert (scripted.given_state, scripted.given_streams[0]["cursor_field"]) == (None, ["v"])


def test_the_class_keeps_each_load_as_a_version_of_a_delta_table(scripted, tmp_path):
    scripted.has(stream("a", {"id": INTEGER, "v": INTEGER, "_ab_cdc_deleted_at": STRING}), stream("b"))
    shop, lake = source_class(command=scripted.command)(params={"port": 1}), f"delta:{tmp_path}/*"
    scripted.sends(rows("a", (1, 1), (2, 1)), rows("b", (7, 7)))
    shop.load(lake)
    scripted.sends(rows("a", (1, 3), (1, 2), (3, 1)), state("a", {"at": 1}))
    shop.sync(lake, ["a"], raw=True, missing_rows="keep")
    scripted.sends(record("a", {"id": 2, "v": 4, "_ab_cdc_deleted_at": "now"}), state("a", {"at": 2}))
    shop.sync(lake, ["a"], raw=True)
    assert scripted.given_state[0]["stream"]["stream_state"] == {"at": 1}
    versions = [[(1, 1), (2, 1)], [(1, 3), (2, 1), (3, 1)], [(1, 3), (3, 1)]]
    assert [Delta(tmp_path / "a").rows("id, v", version) for version in range(3)] == versions
    assert pyarrow.table(headrace.read(f"delta:{tmp_path}/a", as_of=0))["id"].to_pylist() == [1, 2]
    assert [each["version"] for each in headrace.history(lake, into="a").versions] == [2, 1, 0]
    assert (Delta(tmp_path / "b").ids(), Delta(tmp_path / "_airbyte_raw_a").version()) == ([7], 1)
    copy(scripted, lake, "--table", "a", "--from-raw", "--mode", "upsert", "--state-name", "airbyte-shop")
    assert Delta(tmp_path / "a").rows("id, v") == versions[-1]


def test_the_class_runs_an_image_and_takes_new_credentials_from_a_failed_run(scripted, lite, tmp_path, monkeypatch):
    engine = Engine(tmp_path / "engine", {"source-shop:1": scripted.command})
    monkeypatch.setenv("PATH", str(engine.folder))
    shop = source_class(docker_image="source-shop:1", docker_environment={"REGION": "north"})(params={"port": 1})
    scripted.sends(control(token="fresh-token", port=1), {"exit": 1})
    with pytest.raises(headrace.ServerError, match="source-shop exited with status 1"):
        shop.load(lite.url)
    assert shop.saved == {"token": "fresh-token"}
    assert scripted.calls("read")[0]["environment"]["REGION"] == "north"
    assert "north" not in json.dumps(engine.calls())


def test_a_class_that_cannot_save_credentials_does_not_lose_them(scripted, lite):
    forgetful = source_class(command=scripted.command, save_credentials=AirbyteDataSource.save_credentials)
    with pytest.raises(headrace.UsageError, match="have a refresh token"):
        forgetful({"oauth": {"refresh_token": "once"}}, {"port": 1}).load(lite.url)
    assert not (scripted.folder / "calls.jsonl").exists()
    shop = forgetful(params={"port": 1})
    scripted.sends(control(token="fresh-token"))
    with pytest.raises(headrace.UsageError, match="override save_credentials"):
        shop.load(lite.url)
    assert shop.credentials == {"token": "fresh-token"}


def test_a_killed_class_has_saved_new_credentials_and_leaves_no_config(scripted, lite, tmp_path, monkeypatch):
    program = f"""
import os
from headrace.airbyte import AirbyteDataSource

class Shop(AirbyteDataSource):
    command = {scripted.command!r}
    get_name = get_description = None

    def save_credentials(self):
        print(self.credentials, flush=True)
        os.kill(os.getpid(), 9)

Shop({{"token": "old-token"}}).load({str(lite.url)!r})
"""
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setenv("PYTHONPATH", headrace.__path__[0].removesuffix("headrace"))
    scripted.sends(control(token="fresh-token"), {"wait": "ever"})
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=False)
    assert (result.returncode, result.stdout) == (-9, "{'token': 'fresh-token'}\n")
    wait_until(lambda: not any(temporary.iterdir()))


@pytest.mark.parametrize(
    ("command", "credentials", "params", "complaint"),
    [
        ("source", {"token": "hunter2"}, {"port": 1}, "credentials.token does not meet its schema's minLength: 8"),
        ("source", {}, {"port": "1"}, "params.port does not meet its schema's type: 'integer'"),
        ("source", {}, {}, "params: 'port' is a required property"),
        (None, {}, {"port": 1}, "Shop must set either docker_image or command"),
    ],
)
def test_the_class_validates_without_quoting_a_value(command, credentials, params, complaint):
    with pytest.raises(headrace.UsageError) as raised:
        source_class(command=command)(credentials, params)
    assert str(raised.value) == complaint


def test_a_stream_can_be_read_as_arrow(scripted):
    scripted.sends(rows("a", (1, 2)))
    assert pyarrow.table(headrace.read(scripted.url)).to_pylist() == [{"id": 1, "v": 2}]


def test_the_class_takes_the_arguments_of_splitgraph(scripted, lite):
    scripted.has(stream("a"), stream("b")).sends(rows("a", (1, 1), (1, 2)), state("a", {"at": 1}))
    shop, secret = source_class(command=scripted.command), {"token": "12345678"}
    tables = {"a": ([], {"airbyte_primary_key_field": ["id", "v"]})}
    for sync in [
        lambda: shop(object(), secret, {"port": 1}, tables).sync(lite.url),
        lambda: shop(None, secret, {"port": 1, "tables": tables}).sync(lite.url, image_hash=None),
        lambda: shop(engine=None, credentials=secret, params={"port": 1}).sync(lite.url, None, tables, False),
        lambda: shop(None, secret, params={"port": 1}).sync(lite.url, "latest", tables=tables),
        lambda: shop(secret, {"port": 1}).sync(lite.url, {"a": tables["a"][1]}, True),
    ]:
        sync()
        assert json.loads(scripted.calls("read")[-1]["config"]) == {"port": 1, **secret}
        assert ("b" in lite.tables(), lite.rows("SELECT v FROM a ORDER BY v")) == (False, [["1"], ["2"]])


def test_two_instances_do_not_share_a_state(scripted, lite):
    shop = source_class(command=scripted.command)
    scripted.sends(rows("a", (1, 1)), state("a", {"at": 1}))
    shop({"token": "of the north"}, {"port": 1}).sync(lite.url)
    for other in (shop({"token": "of the south"}, {"port": 1}), shop({"token": "of the north"}, {"port": 2})):
        with pytest.raises(headrace.UsageError, match=r"another config.* state_name.* resume=True"):
            other.sync(lite.url)
    other.sync(lite.url, state_name="other")
    assert scripted.given_state is None
    shop({"token": "a password"}, {"port": 1, "host": "db"}).sync(lite.url, resume=True)
    # Where the config names its server, a new password is no other account.
    shop({"token": "a new password"}, {"host": "db", "port": 1}).sync(lite.url)
    assert scripted.given_state[0]["stream"]["stream_state"] == {"at": 1}
