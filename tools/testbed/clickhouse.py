"""A throw-away ClickHouse, queried over its HTTP interface."""

import http.client
import sys
from pathlib import Path

from testbed.process import HOST, Server, ServerError, cache_folder, free_port

USER = "loader"
READ_ONLY_USER = "reader"
PASSWORD = "ch-secret"

CONFIG = """<clickhouse>
    <users_config>{folder}/users.xml</users_config>
    <send_crash_reports><enabled>false</enabled></send_crash_reports>
    {extra}
</clickhouse>"""

USERS = """<clickhouse>
    <profiles>
        <default>{profile}</default>
        <read_only><readonly>1</readonly></read_only>
    </profiles>
    <users>
        <default><password></password><profile>default</profile></default>
        <{user}><password>{password}</password><profile>default</profile></{user}>
        <{reader}><password>{password}</password><profile>read_only</profile></{reader}>
    </users>
</clickhouse>"""

# The embedded build listens for as long as its command line has a query running.
STAY_UP = "SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null"


class ClickHouse(Server):
    def __init__(self, *, timezone: str = "UTC", tcp: bool = False, config: str = "", profile: str = "") -> None:
        """`config` and `profile` are XML, for the server's and for the users' default settings.

        With `tcp`, the server is also the only shard of a cluster named `itself`.
        """
        library = cache_folder() / "clickhouse/libchdb.so"
        if not library.exists():
            raise ServerError("ClickHouse is not installed; run `tools/setup servers`")
        super().__init__("clickhouse")
        listen = "SYSTEM START LISTEN HTTP;"
        if tcp:
            self.tcp_port = free_port()
            shard = f"<shard><replica><host>{HOST}</host><port>{self.tcp_port}</port></replica></shard>"
            config += f"<tcp_port>{self.tcp_port}</tcp_port><remote_servers><itself>{shard}</itself></remote_servers>"
            listen += "SYSTEM START LISTEN TCP;"
        (self.folder / "config.xml").write_text(CONFIG.format(folder=self.folder, extra=config))
        (self.folder / "users.xml").write_text(
            USERS.format(profile=profile, user=USER, reader=READ_ONLY_USER, password=PASSWORD)
        )
        arguments = [
            f"--config-file={self.folder}/config.xml",
            f"--path={self.folder}/data",
            f"--listen_host={HOST}",
            f"--http_port={self.port}",
            "--multiquery",
            f"--query={listen}{STAY_UP}",
        ]
        command: list[str | Path] = [sys.executable, Path(__file__).with_name("chdb_main.py"), library, *arguments]
        self.launch(command, lambda: self.sql("SELECT 1"), {"TZ": timezone})

    def url(self, database: str = "default", user: str = USER) -> str:
        return f"clickhouse://{user}:{PASSWORD}@{HOST}:{self.port}/{database}"

    def http_url(self, database: str = "default") -> str:
        """The address for curl; it ends in a query string, so more parameters can follow an `&`."""
        return f"http://{USER}:{PASSWORD}@{HOST}:{self.port}/?database={database}"

    def sql(self, sql: str, database: str = "default") -> str:
        """Runs one statement; returns the rows as TabSeparated."""
        path = f"/?user={USER}&password={PASSWORD}&database={database}&wait_end_of_query=1&async_insert=0"
        connection = http.client.HTTPConnection(HOST, self.port)
        try:
            connection.request("POST", path, sql.encode())
            reply = connection.getresponse()
            text = reply.read().decode(errors="surrogateescape").removesuffix("\n")
        except (OSError, http.client.HTTPException) as failure:
            raise ServerError(str(failure)) from failure
        finally:
            connection.close()
        if reply.status != http.client.OK:
            raise ServerError(text)
        return text
