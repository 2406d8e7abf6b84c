"""Files in a bucket, on a real MinIO."""

import gzip
import json
import signal
import subprocess
from types import SimpleNamespace

import pytest
from buckets import NOWHERE, Bucket
from files import records, save
from support import copy, finish, headrace, refusal, report, start, wait_until

from testbed import MinIO
from testbed.process import HOST
from testbed.relay import Relay

PEOPLE = "id,name\n1,Ada\n2,Grace\n"
ROWS = [{"id": 1, "name": "Ada"}, {"id": 2, "name": "Grace"}]
LONG_LINES = "".join(f"{number},{'x' * 1000}\n" for number in range(20_000))


@pytest.fixture
def people(tmp_path):
    return save(tmp_path / "people.csv", PEOPLE)


def start_upload(bucket, key, *options):
    """A run that has sent a part, and waits for more rows."""
    run = start("copy", "-", bucket.url(key), "--mode", "replace", *options, stdin=subprocess.PIPE)
    run.stdin.write("id,name\n" + LONG_LINES)
    run.stdin.flush()
    wait_until(bucket.uploads)
    return run


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.jsonl.zst", "a.parquet", "a.pgpack", "a.native"])
def test_each_format_goes_there_and_back(bucket, people, name):
    copy(people, bucket.url(f"in/{name}"))
    assert bucket.objects() == [f"in/{name}"]
    assert records(bucket.url(f"in/{name}")) == ROWS


@pytest.mark.parametrize("key", ["a b+c=d&e/é%20<x>.csv", "me@host/a:b#c?d.csv", "a[1]/it's.csv"])
def test_a_key_is_taken_as_it_is_written(bucket, people, key):
    copy(people, bucket.url(key))
    assert bucket.get(key).decode() == PEOPLE
    assert records(bucket.url(key)) == records(bucket.url("*/*.csv")) == ROWS


def test_patterns_match_as_in_a_shell(bucket):
    for number, key in enumerate(
        ["d/1/a.csv", "d/2/a.csv", "d/2/b.csv", "d/2/.hidden.csv", "d/2/deep/a.csv", "d/a.csv"]
    ):
        bucket.put(key, f"id\n{number}\n")
    assert records(bucket.url("d/*/*.csv")) == [{"id": 0}, {"id": 1}, {"id": 2}]
    assert records(bucket.url("d/[2-9]/a.csv")) == [{"id": 1}]
    assert "no file matches" in refusal(bucket.url("d/*.json"), "-", status=2)


def test_a_folder_gives_several_tables(bucket, lite):
    bucket.put("export/a.csv", PEOPLE)
    bucket.put("export/b.csv.gz", gzip.compress(PEOPLE.encode()))
    copy(bucket.url("export/"), lite, "--table", "*")
    copy(lite, bucket.url("again/*.csv"), "--table", "*")
    assert bucket.get("again/a.csv") == bucket.get("again/b.csv") == PEOPLE.encode()


def test_an_object_with_a_content_encoding_is_read_as_stored(bucket, tmp_path):
    packed = save(tmp_path / "a.gz", gzip.compress(PEOPLE.encode()))
    bucket.request("/a.csv", "-T", str(packed), "-H", "Content-Encoding: gzip")
    assert records(bucket.url("a.csv")) == ROWS


def test_a_large_file_goes_in_parts_and_is_read_in_ranges(bucket, tmp_path):
    text = "id,name\n" + LONG_LINES
    copy(save(tmp_path / "large.csv", text), bucket.url("large.csv"), "--jobs", "4")
    assert bucket.get("large.csv").decode() == text
    assert '-3"' in bucket.request("/large.csv", "-I")
    copy(bucket.url("large.csv"), bucket.url("large.parquet"), "--jobs", "4", "--compression", "none")
    assert bucket.table("large.parquet")["id"].to_pylist() == list(range(20_000))
    copy(bucket.url("large.parquet"), tmp_path / "back.csv", "--jobs", "4")
    assert (tmp_path / "back.csv").read_text() == text
    assert bucket.uploads() == []


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "folder/"])
def test_append_and_replace(bucket, people, name):
    copy(people, bucket.url(name))
    assert "already has" in refusal(people, bucket.url(name), status=2)
    copy(people, bucket.url(name), "--mode", "append")
    assert records(bucket.url(name)) == ROWS + ROWS
    copy(people, bucket.url(name), "--mode", "replace")
    assert records(bucket.url(name)) == ROWS
    assert len(bucket.objects()) == 1


def test_a_run_id_is_published_once(bucket, people):
    for _ in range(2):
        copy(people, bucket.url("a.csv"), "--mode", "append", "--run-id", "monday")
    assert bucket.get("a.csv").decode() == PEOPLE


def test_partitions(bucket, people, tmp_path):
    copy(people, bucket.url("t/"), "--partition-by", "name")
    copy(save(tmp_path / "new.csv", "id,name\n3,Ada\n"), bucket.url("t/"), "--mode", "replace-partitions")
    assert [key.rsplit("/", 1)[0] for key in bucket.objects()] == ["t/name=Ada", "t/name=Grace"]
    assert bucket.table("t").to_pylist() == records(bucket.url("t")) == [{"id": 3, "name": "Ada"}, ROWS[1]]
    assert "name" in headrace("inspect", bucket.url("t/")).stdout


def test_plan_tells_what_readers_see_and_writes_nothing(bucket, people):
    assert "sees the old one or the new" in headrace("plan", people, bucket.url("a.parquet")).stdout
    assert f"delta:{bucket.url('t')}" in headrace("plan", people, bucket.url("t/")).stdout
    assert bucket.objects() == []


@pytest.mark.parametrize("is_state_in_bucket", [False, True])
def test_increments(bucket, lite, tmp_path, is_state_in_bucket):
    state = bucket.url("state/t.json") if is_state_in_bucket else tmp_path / "state"
    lite.sql("CREATE TABLE t (id integer PRIMARY KEY)")
    for number in range(2):
        lite.sql(f"INSERT INTO t VALUES ({number})")
        copy(lite, bucket.url("t/"), "--table", "t", "--cursor", "id", "--state", state)
    assert sorted(bucket.table("t")["id"].to_pylist()) == [0, 1]
    assert len(bucket.objects()) == 2 + is_state_in_bucket


def test_rejects(bucket):
    bucket.put("in.csv", "id\n1\nx\ny\n")
    options = "--type", "id=int", "--rejects", bucket.url("rejects.jsonl")
    assert "has some" in refusal(bucket.url("in.csv"), bucket.url("out.csv"), *options, "--max-rejects", "1")
    assert bucket.get("rejects.jsonl")
    copy(bucket.url("in.csv"), bucket.url("out.csv"), *options)
    assert bucket.get("out.csv") == b"id\n1\n"
    assert [json.loads(line)["record"].strip() for line in bucket.get("rejects.jsonl").splitlines()] == ["x", "y"]


@pytest.mark.parametrize("target", [["a.csv"], ["a.parquet"], ["a.pgpack"], ["t/", "--partition-by", "id"]])
def test_verify_reads_a_draft_from_the_bucket(bucket, people, target):
    assert "verify" in json.dumps(copy(people, bucket.url(target[0]), *target[1:], "--verify"))
    assert records(bucket.url(target[0]), "--columns", "id,name") == ROWS
    assert not [key for key in bucket.objects() if "headrace" in key]
    assert bucket.uploads() == []


def test_an_interrupted_run_leaves_nothing(bucket):
    bucket.put("a.csv", PEOPLE)
    run = start_upload(bucket, "a.csv")
    assert bucket.get("a.csv").decode() == PEOPLE
    run.send_signal(signal.SIGTERM)
    run.wait()
    finish(run, run.returncode)
    assert (bucket.objects(), bucket.uploads(), bucket.get("a.csv").decode()) == (["a.csv"], [], PEOPLE)


def test_the_next_run_aborts_the_upload_of_a_killed_one(bucket, people):
    run = start_upload(bucket, "a.csv")
    run.kill()
    finish(run, -signal.SIGKILL)
    assert bucket.uploads() == ["a.csv"]
    copy(people, bucket.url("a.csv"))
    assert (bucket.objects(), bucket.uploads()) == (["a.csv"], [])


def test_a_second_run_waits_for_the_first(bucket, people):
    first = start_upload(bucket, "a.csv")
    assert "another run held" in refusal(people, bucket.url("a.csv"), "--mode", "append", "--timeout", "1", status=1)
    second = start("copy", people, bucket.url("a.csv"), "--mode", "append")
    finish(first)
    finish(second)
    assert bucket.get("a.csv").decode() == "id,name\n" + LONG_LINES + PEOPLE.removeprefix("id,name\n")


def test_the_lease_of_another_machine_holds_until_it_lapses(bucket, people):
    lease = {"version": 1, "run": "r", "machine": "elsewhere"}
    bucket.put(".a.csv.lease.headrace", json.dumps(lease | {"seconds": 600}))
    assert "another run held" in refusal(people, bucket.url("a.csv"), "--timeout", "1", status=1)
    bucket.put(".a.csv.lease.headrace", json.dumps(lease | {"seconds": 0}))
    copy(people, bucket.url("a.csv"))
    assert bucket.objects() == ["a.csv"]


@pytest.mark.parametrize(("name", "lease"), [("a.csv", ".a.csv.lease.headrace"), ("t/", "t/.lock.lease.headrace")])
def test_a_run_that_has_lost_its_lease_publishes_nothing(bucket, name, lease):
    run = start("copy", "-", bucket.url(name), stdin=subprocess.PIPE)
    run.stdin.write("id,name\n" + LONG_LINES)
    wait_until(bucket.objects)
    bucket.put(lease, '{"version": 1, "run": "another"}')
    assert "another run has taken over" in finish(run, 1).stderr
    assert (bucket.objects(), bucket.uploads()) == ([lease], [])


@pytest.mark.parametrize("was_there", [False, True])
def test_another_writers_object_is_not_overwritten(bucket, was_there):
    if was_there:
        bucket.put("a.csv", "id\n0\n")
    run = start_upload(bucket, "a.csv")
    bucket.put("a.csv", PEOPLE)
    assert "another writer has changed" in finish(run, 1).stderr
    assert (bucket.get("a.csv").decode(), bucket.uploads()) == (PEOPLE, [])


def test_mistakes_are_named(bucket, people):
    assert "NoSuchBucket" in refusal(people, "s3://no-such-bucket/a.csv", status=1)
    assert "NoSuchBucket" in refusal("s3://no-such-bucket/a.csv", "-", status=1)
    assert refusal(bucket.url("a.csv"), "-", status=2).endswith("a.csv: No such file or directory")
    assert "hunter2" not in json.dumps(report("copy", people, f"s3://me:hunter2@{bucket.name}/a.csv", status=2))
    for endpoint in ["127.0.0.1:1", "http://me:hunter2@127.0.0.1:1"]:
        message = refusal(people, bucket.url("a.csv"), status=2, env={"AWS_ENDPOINT_URL": endpoint})
        assert "must have the form" in message
        assert "hunter2" not in message
    assert "connection refused" in refusal(people, bucket.url("a.csv"), status=1, env={"AWS_ENDPOINT_URL_S3": NOWHERE})


def test_tls_and_a_bucket_in_another_region(people):
    with MinIO(region="eu-north-1", tls=True) as server:
        env = server.environment() | {"AWS_REGION": "us-west-2"}
        assert "AWS_CA_BUNDLE" in refusal(people, "s3://absent/a.csv", status=1, env=env)
        env["AWS_CA_BUNDLE"] = str(server.certificate)
        bucket = Bucket(server)
        copy(people, bucket.url("a.csv"), env=env)
        assert bucket.get("a.csv").decode() == PEOPLE


def test_a_large_csv_is_downloaded_once(bucket, tmp_path, monkeypatch):
    text = "id,note\n" + "".join(f'{number},"a\n{"x" * 1000}"\n' for number in range(40_000))
    bucket.put("large.csv", text)
    with Relay(SimpleNamespace(url=bucket.server.url())) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{HOST}:{relay.port}")
        copy(bucket.url("large.csv"), tmp_path / "large.csv", "--jobs", "2")
    assert (tmp_path / "large.csv").read_text() == text
    # The start is also fetched for the types, and the server sends on until that connection is closed.
    assert len(relay.received) < 1.5 * len(text)
