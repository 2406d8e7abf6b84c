"""The graph command: its flags, what it prints, its daemon and its metrics."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest
from files import pipe, save
from prometheus_client.parser import text_string_to_metric_families
from support import finish, headrace, report, start, wait_until

from testbed.network import leave_the_network
from testbed.process import HOST

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
PORT_VARIABLE = "CLICKHOUSE_TO_FALKORDB_METRICS_PORT"
PREFIX = "clickhouse_to_falkordb_"
COUNTERS = ["runs", "failed_runs", "rows_fetched", "rows_written", "rows_deleted"]
DONE = "Load completed successfully.\n"
UNHEARD = "--metrics", "off"


def nodes(name, label, path, **more):
    key = {"column": "id", "property": "id"}
    source = {"file": str(path)}
    return {"type": "node", "name": name, "source": source, "labels": [label], "key": key, "properties": {}, **more}


@pytest.fixture
def config(graph, tmp_path):
    """Two people and a deleted one, and one pet."""
    rows = [{"id": id, "at": "2024-05-01 12:00:00", "gone": int(id == 3)} for id in (1, 2, 3)]
    delta = {"updated_at_column": "at", "deleted_flag_column": "gone", "deleted_flag_value": 1}
    mappings = [
        nodes("people", "Person", save(tmp_path / "people.json", json.dumps(rows)), delta=delta),
        nodes('my "pets"', "Pet", save(tmp_path / "pets.json", '[{"id": 7}]')),
    ]
    settings = {"falkordb": {"endpoint": graph.url, "graph": graph.name}, "mappings": mappings}
    return save(tmp_path / "graph.json", json.dumps(settings))


@pytest.fixture
def launch(tmp_path):
    with contextlib.ExitStack() as stack:

        def launched(*words, **options):
            log = tmp_path / "log"
            with log.open("w") as file:
                process = stack.enter_context(start(*words, stderr=file, cwd=tmp_path, **options))
            stack.callback(process.kill)
            wait_until(lambda: "/metrics\n" in log.read_text() or process.poll() is not None)
            return process, re.search(r"(http://\S+)/metrics", log.read_text())[1]

        yield launched


def page(url, body=None):
    with DIRECT.open(url, body) as reply:
        return reply.read().decode()


def counter(url, name):
    return int(re.search(rf"^{PREFIX}{re.escape(name)} (\d+)$", page(url), re.MULTILINE)[1])


def content(graph):
    return graph.rows("MATCH (n) RETURN labels(n)[0], n.id ORDER BY n.id")


LOADED = [["Person", 1], ["Person", 2], ["Pet", 7]]


def test_a_load_says_so_on_standard_output(graph, config):
    assert headrace("graph", "--config", config, *UNHEARD).stdout == DONE
    assert content(graph) == LOADED
    assert report("graph", f"--config={config}", *UNHEARD)["status"] == "ok"
    # Without a template, --output means nothing.
    quiet = headrace("graph", "--config", config, *UNHEARD, "--quiet", "--output", config)
    assert (quiet.stdout, quiet.stderr) == ("", "")


def test_run_takes_a_config_and_the_same_flags_and_listens_only_if_asked(graph, config):
    graph.rows("CREATE (:Person {id: 8}), (:Pet {id: 9}), (:Other {id: 10})")
    result = headrace("run", config, "--purge-mapping", 'my "pets"')
    assert (result.stdout, "metrics" in result.stderr) == (DONE, False)
    assert content(graph) == [*LOADED, ["Person", 8], ["Other", 10]]
    assert pipe(config.read_bytes(), "run", "-", "--purge-graph").stdout.decode() == DONE
    assert content(graph) == LOADED


def test_every_failure_exits_with_1(graph, config, tmp_path):
    def failure(path):
        result = report("graph", "--config", path, *UNHEARD, status=1)
        return result["status"], result["error"]

    missing, broken = tmp_path / "missing.yaml", save(tmp_path / "broken.yaml", "falkordb: [\n")
    assert failure(missing) == ("usage_error", f"cannot read {missing}: No such file or directory")
    assert failure(broken)[1].startswith(f"{broken}, line 2: ")
    save(tmp_path / "pets.json", '[{"id": null}]')
    assert failure(config)[0] == "refused"
    assert headrace("run", config, status=1).stdout == ""


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("graph --metrics off", 2, "--config FILE"),
        ("graph FILE --metrics off", 2, "--config FILE"),
        ("run FILE --config FILE", 2, "takes no --config"),
        ("run FILE --purge-grph", 2, "did you mean --purge-graph?"),
        ("run FILE --purge-graph=no", 2, "--purge-graph takes no value"),
        ("run FILE --purge-mapping", 2, "--purge-mapping needs a value"),
        ("run FILE --daemon --interval-secs 0", 2, "seconds above zero"),
        ("run FILE --daemon --interval-secs 1m", 2, "a whole number"),
        ("run FILE --interval-secs 5 --every 5s", 2, "not both"),
        ("run FILE --metrics-port 65536", 2, "up to 65535"),
        ("run FILE --metrics off --metrics-port 1", 2, "not both"),
        ("run FILE --mode append", 2, "--mode is not for a graph"),
        ("run FILE --only people", 2, "--only is for a job file of tables"),
        ("run FILE --table people", 2, "--table goes with"),
        ("plan FILE", 2, "is a graph's config"),
        ("copy a.csv b.csv --daemon", 2, "--daemon is for a graph"),
        ("run FILE --generate-template --daemon", 1, "do not go with"),
        ("run FILE --introspect-schema --purge-graph", 1, "do not go with"),
        ("run FILE --introspect-schema --output x", 1, "--output is where --generate-template writes"),
        ("run FILE --introspect-schema", 1, "names no database"),
    ],
)
def test_mistakes(graph, config, line, status, message):
    assert message in headrace(*(config if word == "FILE" else word for word in line.split()), status=status).stderr
    assert graph.name not in graph.server.command("GRAPH.LIST")


def test_help_has_the_flags_and_examples():
    text = headrace("graph", "--help").stdout
    flags = "config purge-graph purge-mapping daemon interval-secs metrics-port introspect-schema generate-template"
    assert [flag for flag in [*flags.split(), "output", "table", "metrics"] if f"\n  --{flag} " not in text] == []
    assert "--mode" not in text
    assert "headrace graph --config shop.yaml --daemon" in text


def test_the_metrics_are_the_loaders_at_any_path(graph, config, launch):
    process, url = launch("graph", "--config", config, "--daemon", "--metrics", f"{HOST}:0")
    wait_until(lambda: counter(url, "runs"))
    figures = {None: [1, 0, 4, 3, 1], "people": [1, 0, 3, 2, 1], r"my \"pets\"": [1, 0, 1, 1, 0]}
    text = page(url)
    assert [line for line in text.splitlines() if not line.startswith("headrace_")] == [
        f'{PREFIX}mapping_{name}{{mapping="{mapping}"}} {value}' if mapping else f"{PREFIX}{name} {value}"
        for mapping, values in figures.items()
        for name, value in zip(COUNTERS, values, strict=True)
    ]
    assert page(f"{url}/metrics") == page(f"{url}/any/path", b"") == text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    assert samples[-1][:3] == ("headrace_waiting_edges", {"mapping": 'my "pets"'}, 0)
    process.terminate()
    assert finish(process).stdout == ""


def test_the_daemon_purges_once_and_outlives_a_failure(graph, config, launch, tmp_path):
    def pets(text):
        save(tmp_path / "next.json", text).replace(tmp_path / "pets.json")

    graph.rows("CREATE (:Other {id: 8})")
    words = "--daemon", "--interval-secs", "1", "--purge-graph", "--metrics", f"{HOST}:0"
    process, url = launch("graph", "--config", config, *words)
    wait_until(lambda: counter(url, "runs"))
    assert content(graph) == LOADED
    graph.rows("CREATE (:Other {id: 9})")
    pets('[{"id": null}]')
    wait_until(lambda: counter(url, "failed_runs"))
    assert counter(url, r'mapping_failed_runs{mapping="my \"pets\""}') > 0
    assert counter(url, 'mapping_failed_runs{mapping="people"}') == 0
    pets('[{"id": 10}]')
    wait_until(lambda: ["Pet", 10] in content(graph))
    assert content(graph) == [*LOADED, ["Other", 9], ["Pet", 10]]
    process.send_signal(signal.SIGINT)
    finish(process, 128 + signal.SIGINT)


@pytest.mark.parametrize("purge", [["--purge-graph"], ["--purge-mapping", 'my "pets"']])
def test_the_daemon_keeps_a_purge_until_it_is_done(graph, config, launch, tmp_path, purge):
    graph.rows("CREATE (:Pet {id: 8})")
    (tmp_path / "pets.json").rename(tmp_path / "away.json")
    _, url = launch("graph", "--config", config, "--every", "0.1s", *purge, "--metrics", f"{HOST}:0")
    wait_until(lambda: counter(url, "failed_runs"))
    (tmp_path / "away.json").rename(tmp_path / "pets.json")
    wait_until(lambda: content(graph) == LOADED)


def test_a_single_run_waits_for_a_scrape_of_its_result(config, launch):
    process, url = launch("graph", "--config", config, "--metrics", f"{HOST}:0")
    assert process.stdout.readline() == DONE
    assert counter(url, "rows_written") == 3
    finish(process)


def test_an_address_that_is_taken_stops_the_run(graph, config):
    with socket.create_server((HOST, 0)) as holder:
        result = headrace("run", config, "--metrics", f"{HOST}:{holder.getsockname()[1]}", status=1)
    assert "Address already in use" in result.stderr
    assert graph.name not in graph.server.command("GRAPH.LIST")


# These take fixed ports, so each has a network of its own, with only loopback and with no FalkorDB.
@pytest.mark.parametrize(
    ("flags", "variable", "port"), [((), "", 9991), ((), "9100", 9100), (("--metrics-port", "9200"), "9100", 9200)]
)
def test_the_default_address(config, launch, flags, variable, port):
    words = "graph", "--config", config, "--daemon", *flags
    process, url = launch(*words, env={PORT_VARIABLE: variable}, preexec_fn=leave_the_network)
    assert url == f"http://{HOST}:{port}"
    assert f" 0100007F:{port:04X} " in Path(f"/proc/{process.pid}/net/tcp").read_text()
    has_own_users = Path(f"/proc/{process.pid}/ns/user").readlink() != Path("/proc/self/ns/user").readlink()
    enter = ["nsenter", f"--target={process.pid}", "--net", *["--user", "--preserve-credentials"] * has_own_users]
    curl = [*enter, "curl", "-sS", "--noproxy", "*", f"http://{HOST}:{port}/"]
    assert subprocess.check_output(curl, text=True).startswith(f"{PREFIX}runs ")


def test_a_single_run_listens_nowhere(config):
    def hold_the_run():
        leave_the_network()
        os.set_inheritable(socket.create_server((HOST, 6379)).detach(), True)

    settings = json.loads(Path(config).read_text())
    settings["falkordb"]["endpoint"] = f"falkor://{HOST}:6379"
    Path(config).write_text(json.dumps(settings))
    with start("graph", "--config", config, preexec_fn=hold_the_run, close_fds=False) as process:

        def sockets(state):
            lines = map(str.split, Path(f"/proc/{process.pid}/net/tcp").read_text().splitlines()[1:])
            return [fields[1] for fields in lines if fields[3] == state]

        wait_until(lambda: sockets("01"))
        listening = sockets("0A")
        process.kill()
    assert listening == [f"0100007F:{6379:04X}"]


def test_a_second_loader_goes_on_without_the_port(config):
    def take_the_port():
        leave_the_network()
        os.set_inheritable(socket.create_server((HOST, 9991)).detach(), True)

    process = start("graph", "--config", config, "--metrics-port", "9991", preexec_fn=take_the_port, close_fds=False)
    warning, *_, failure = finish(process, 1).stderr.splitlines()
    assert re.search(r"warning: .*127\.0\.0\.1:9991: Address already in use", warning)
    assert "cannot connect to FalkorDB" in failure
