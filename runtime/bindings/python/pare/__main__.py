"""The `pare` command: this process becomes the tool."""

import os
import signal
import sys

from ._files import TOOL


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the tool would too
    os.execv(TOOL, ["pare", *sys.argv[1:]])


if __name__ == "__main__":
    main()
