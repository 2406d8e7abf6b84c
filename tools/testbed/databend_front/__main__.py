"""python -m testbed.databend_front FOLDER PORT TIMEZONE"""

import sys
from pathlib import Path

from testbed.databend_front.http_api import Front
from testbed.network import leave_the_network


def main() -> None:
    folder, port, timezone = sys.argv[1:]
    front = Front(int(port))
    # The engine sends telemetry and has no switch for that. A socket that listens already stays where it was made.
    leave_the_network()
    from testbed.databend_front.engine import Engine

    front.engine = Engine(Path(folder), timezone)
    front.serve_forever()


if __name__ == "__main__":
    main()
