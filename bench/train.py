"""Do the work that the package is tuned for. scripts/build-tuned runs this on a binary that counts its branches."""

import argparse
import os

from model import raise_file_limit
from run import DELAY_MS, FANOUT, SERIAL, execute, fresh_stage, run

STARTS, SERIES = 60, 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("host", help="the host binary")
    host = os.path.abspath(parser.parse_args().host)
    raise_file_limit()
    command = [host, "run", "agent.yaml", "-p"]
    for children in [1] * STARTS + [SERIAL] * SERIES:
        run(command, "serial", children)
    run(command, "fanout", FANOUT, DELAY_MS)
    # Else the compiler of plugins would count as cold code.
    with fresh_stage() as stage:
        execute([host, "plugin", "inspect", "explore"], stage.cwd, stage.env | {"XDG_CACHE_HOME": str(stage.cwd)})


if __name__ == "__main__":
    main()
