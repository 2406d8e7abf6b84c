"""A throw-away Databend: the makers' embedded engine behind the HTTP front of testbed.databend_front."""

import base64
import http.client
import json
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from testbed.process import HOST, Server, ServerError, cache_folder

USER = "loader"
PASSWORD = "bend-secret"
Rows = list[list[str | None]]


def databend_python() -> Path:
    """The interpreter that has the engine and the makers' driver."""
    return cache_folder() / "databend/bin/python"


class Client:
    """Speaks to the server of a databend:// URL, in UTC. The front's tests hold it to the makers' driver."""

    def __init__(self, url: str) -> None:
        self.parts = urlsplit(url)
        self.options = dict(parse_qsl(self.parts.query))
        login = f"{unquote(self.parts.username or '')}:{unquote(self.parts.password or '')}"
        self.headers = {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
        if "warehouse" in self.options:
            self.headers["X-DATABEND-WAREHOUSE"] = self.options["warehouse"]

    def request(self, method: str, path: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> Any:
        address = self.parts.hostname or HOST, self.parts.port
        connection = (
            http.client.HTTPConnection(*address)
            if self.options.get("sslmode") == "disable"
            else http.client.HTTPSConnection(
                *address, context=ssl.create_default_context(cafile=self.options.get("tls_ca_file"))
            )
        )
        try:
            headers = {"Content-Type": "application/json", **self.headers, **(headers or {})}
            connection.request(method, path, body, headers)
            reply = connection.getresponse()
            text = reply.read().decode()
        except (OSError, http.client.HTTPException) as failure:
            raise ServerError(str(failure)) from failure
        finally:
            connection.close()
        if reply.status != http.client.OK:
            raise ServerError(text)
        return json.loads(text)

    def query(self, sql: str, **more: object) -> Rows:
        settings = {"timezone": "UTC", "format_null_as_str": "0"}
        session = {"database": self.parts.path[1:] or "default", "settings": settings}
        reply = self.request("POST", "/v1/query", json.dumps({"sql": sql, "session": session, **more}).encode())
        sticky = {"X-DATABEND-STICKY-NODE": reply["node_id"]}
        rows: Rows = []
        while not reply.get("error"):
            rows += reply.get("data", [])
            if not reply.get("next_uri"):
                return rows
            reply = self.request("GET", reply["next_uri"], headers=sticky)
        raise ServerError(f"{reply['error']['message']} (code {reply['error']['code']})")


class Databend(Server):
    def __init__(self, *, timezone: str = "UTC") -> None:
        if not databend_python().exists():
            raise ServerError("Databend is not installed; run `tools/setup databend`")
        super().__init__("databend")
        command = [databend_python(), "-m", "testbed.databend_front", self.folder, str(self.port), timezone]
        self.launch(
            [str(word) for word in command],
            lambda: self.sql("SELECT 1"),
            {"PYTHONPATH": str(Path(__file__).parent.parent)},
        )

    def url(self, database: str = "default") -> str:
        return f"databend://{USER}:{PASSWORD}@{HOST}:{self.port}/{database}?sslmode=disable"

    def sql(self, sql: str, database: str = "default") -> Rows:
        return Client(self.url(database)).query(sql)

    def behave(self, **behaviour: object) -> None:
        """Sets the fields of the front's Behaviour, resets the others, and forgets the requests so far."""
        Client(self.url()).request("POST", "/control", json.dumps(behaviour).encode())

    def requests(self) -> list[dict[str, Any]]:
        """Each has `line`, which is the method, the path and any SQL, and `headers`, with names in lower case."""
        return list(Client(self.url()).request("GET", "/control"))
