"""Start the `gitteam` command in a process of its own."""

import gc
import sys

from gitteam.sandbox import client


def run() -> int:
    client.forward(client.COMMAND, sys.argv[1:])
    # Searching freshly imported modules for garbage, on the way in and out, takes a tenth of a short command.
    gc.set_threshold(200_000)
    from gitteam.cli.main import main

    code = main()
    gc.freeze()
    return code


if __name__ == "__main__":
    raise SystemExit(run())
