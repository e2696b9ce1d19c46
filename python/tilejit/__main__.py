"""The `tilejit` command."""

import os
import signal
import sys

from tilejit import _native
from tilejit._nvrtc import open_packaged_nvrtc


def main() -> int:
    """Runs the command line, and returns its exit status."""
    # Python's own handlers would not act until the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    open_packaged_nvrtc()
    return _native.run_command_line([os.fsencode(word) for word in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
