"""A graph of a test's own, read with redis-cli, and the configs that load it."""

import contextlib
import json

from support import finish, start, unique_name


def pair(column, property=None):
    return {"column": column, "property": property or column}


def columns(*names):
    return {name: {"column": name} for name in names}


def nodes(name, source, *properties, labels=None, key="id", **more):
    """`source` is a table's name, a path, or the config's own words."""
    source = source if isinstance(source, dict) else {"table" if isinstance(source, str) else "file": str(source)}
    shape = {"labels": labels or [name.title()], "key": pair(key, "id"), "properties": columns(*properties)}
    return {"type": "node", "name": name, "source": source, **shape, **more}


def edges(name, source, start, end, *properties, **more):
    """From the node whose id is in column a to that of column b."""
    mapping = nodes(name, source, *properties)
    del mapping["labels"], mapping["key"]
    ends = {"from": {"node_mapping": start, "match_on": [pair("a", "id")]}}
    ends["to"] = {"node_mapping": end, "match_on": [pair("b", "id")]}
    return {**mapping, "type": "edge", "relationship": name.upper(), **ends, **more}


def delta(**more):
    """The newest `at` wins, and `gone` = 1 deletes."""
    words = {"updated_at_column": "at", "deleted_flag_column": "gone", "deleted_flag_value": 1, **more}
    return {"mode": "incremental", "delta": words}


def counts(result, *keys):
    return {mapping["name"]: [mapping[key] for key in keys] for mapping in result["mappings"]}


class Graph:
    def __init__(self, server, folder):
        self.server, self.folder, self.name = server, folder, unique_name()
        self.url = server.url()
        self.config, self.state = folder / f"{self.name}.json", folder / f"{self.name}.state"

    def sibling(self):
        return Graph(self.server, self.folder)

    def rows(self, cypher):
        return self.server.query(self.name, cypher)

    def values(self, cypher):
        return [row[0] for row in self.rows(cypher)]

    def stored_keys(self):
        """The graph's and ours beside it, without the graph's name, and without the mappings' counts of runs."""
        keys = self.server.command("KEYS", f"*{self.name}*")
        return sorted(key.replace(self.name, "") for key in keys if ":runs:" not in key)

    @contextlib.contextmanager
    def forgetting(self):
        """What happens within is lost, as the server crashes and comes back with a snapshot. It must be the test's own."""
        self.server.command("SAVE")
        yield
        self.server.crash()
        self.server.restart()

    def content(self):
        """Every node and edge, with the type of each property."""

        def spelled(name):
            return f"[k IN list.sort(keys({name})) | [k, typeOf({name}[k]), {name}[k]]]"

        found = self.rows(f"MATCH (n) RETURN list.sort(labels(n)), {spelled('n')}")
        found += self.rows(f"MATCH (a)-[e]->(b) RETURN {spelled('a')}, type(e), {spelled('e')}, {spelled('b')}")
        return sorted(found)

    def configure(self, *mappings, database=None, falkordb=None, **blocks):
        settings = {"falkordb": {"endpoint": self.url, "graph": self.name, **(falkordb or {})}}
        settings |= {"state": {"backend": "file", "file_path": str(self.state)}, "mappings": mappings}
        settings |= {"source": {"url": str(database.url)}} if database else {}
        self.config.write_text(json.dumps(settings | blocks))

    def start(self, *flags, env=None):
        return start("graph", "--config", self.config, "--metrics", "off", "--json", *flags, env=env, cwd=self.folder)

    def load(self, *flags, env=None):
        return json.loads(finish(self.start(*flags, env=env)).stdout)

    def refusal(self, *flags, env=None):
        return json.loads(finish(self.start(*flags, env=env), status=1).stdout)["error"]
