"""The `tenon` command, as the package installs it."""

import signal
import sys

from tenon._native import run_command


def main() -> None:
    # Python's own handler would only set a flag, which the command never looks at.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(run_command(["tenon", *sys.argv[1:]], sys.executable))


if __name__ == "__main__":
    main()
