"""Loads CSV from standard input as DataX's writer does: it uploads 2,048 rows, inserts them, and goes on.

databend_baseline.py URL TABLE
"""

import itertools
import sys
import uuid

from testbed.databend import Client

BATCH_ROWS = 2048


def main() -> None:
    client, table = Client(sys.argv[1]), sys.argv[2]
    while rows := b"".join(itertools.islice(sys.stdin.buffer, BATCH_ROWS)):
        name = uuid.uuid4().hex
        head = f'--{name}\r\nContent-Disposition: form-data; name="upload"; filename="{name}.csv"\r\n\r\n'
        headers = {"Content-Type": f"multipart/form-data; boundary={name}", "X-DATABEND-STAGE-NAME": "~"}
        client.request("PUT", "/v1/upload_to_stage", head.encode() + rows + f"\r\n--{name}--\r\n".encode(), headers)
        attachment = {"location": f"@~/{name}.csv", "copy_options": {"purge": "true"}}
        client.query(f"INSERT INTO {table} VALUES", stage_attachment=attachment)


if __name__ == "__main__":
    main()
