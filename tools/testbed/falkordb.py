"""A throw-away FalkorDB, queried through redis-cli."""

import json
from typing import Any

from testbed.process import HOST, Server, ServerError, cache_folder, free_port, make_certificate, run

PASSWORD = "graph-secret"


class FalkorDB(Server):
    def __init__(self, *, tls: bool = False) -> None:
        """With `tls`, it also listens on `tls_port`."""
        self.programs, module = cache_folder() / "redis/bin", cache_folder() / "falkordb/falkordb.so"
        if not (self.programs.exists() and module.exists()):
            raise ServerError("FalkorDB is not installed; run `tools/setup graph-server`")
        super().__init__("falkordb")
        # The process keeps its arguments as its title, since stop_server knows it by its folder.
        settings: dict[str, object] = {"dir": self.folder, "set-proc-title": "no", "save": ""}
        settings |= {"bind": HOST, "port": self.port, "requirepass": PASSWORD}
        if tls:
            self.tls_port = free_port()
            self.certificate, key = make_certificate(self.folder)
            settings |= {"tls-port": self.tls_port, "tls-auth-clients": "no"}
            settings |= {"tls-cert-file": self.certificate, "tls-key-file": key}
        flags = [word for name, value in settings.items() for word in (f"--{name}", str(value))]
        # CMD_INFO keeps a log of queries in a key of its own.
        command = [str(self.programs / "redis-server"), *flags, "--loadmodule", str(module), "CMD_INFO", "no"]
        self.launch(command, lambda: self.command("GRAPH.LIST"))

    def url(self) -> str:
        return f"falkor://:{PASSWORD}@{HOST}:{self.port}"

    def command(self, *words: str) -> Any:
        client = [str(self.programs / "redis-cli"), "-h", HOST, "-p", str(self.port), "-2", "--json", "-e"]
        reply = run(["env", f"REDISCLI_AUTH={PASSWORD}", *client, *words])
        if reply.startswith("error:"):
            raise ServerError(reply)
        return json.loads(reply, strict=False)

    def query(self, graph: str, cypher: str) -> list[list[Any]]:
        """The rows. Integers, strings and NULL come as such, and all else as the server's text for it."""
        reply = self.command("GRAPH.QUERY", graph, cypher)
        return list(reply[1]) if len(reply) > 1 else []
