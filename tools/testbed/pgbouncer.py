"""A throw-away PgBouncer in transaction mode."""

import os
import shutil

from testbed.postgres import PASSWORD, USER, Postgres, psql
from testbed.process import HOST, Server, ServerError, unprivileged_user

# Resetting a backend after every transaction makes a client that relies on session state fail every time.
CONFIG = """[databases]
* = host={host} port={server_port}
[pgbouncer]
listen_addr = {host}
listen_port = {port}
unix_socket_dir =
auth_type = md5
auth_file = {folder}/users
pool_mode = transaction
default_pool_size = {pool_size}
server_reset_query = DISCARD ALL
server_reset_query_always = 1
"""


class PgBouncer(Server):
    def __init__(self, server: Postgres, *, pool_size: int = 20) -> None:
        """`pool_size` is the number of server connections for each database."""
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        if not program:
            raise ServerError("PgBouncer is not installed; run `tools/setup test-servers`")
        super().__init__("pgbouncer", unprivileged_user())
        config, users = self.folder / "pgbouncer.ini", self.folder / "users"
        config.write_text(
            CONFIG.format(host=HOST, server_port=server.port, port=self.port, folder=self.folder, pool_size=pool_size)
        )
        users.write_text(f'"{USER}" "{PASSWORD}"\n')
        self.hand_over(config, users)
        self.launch([program, config], lambda: psql(self.url(), "SELECT 1"))

    def url(self, database: str = "postgres") -> str:
        return f"postgres://{USER}:{PASSWORD}@{HOST}:{self.port}/{database}"
