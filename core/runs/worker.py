"""The background process: reads a task a line, does it, and answers with a line.

It reads only between tasks. On Windows, importing SciPy hangs while another thread waits on standard input.
"""

import gc
import json
import logging
import os
import signal
import sys
from importlib import import_module
from pathlib import Path

from core.base.cache import cache_in
from core.base.errors import InputError
from core.runs.execute import execute
from core.runs.parent import end_with_parent
from core.runs.run import Run
from core.runs.workspace import Workspace


def main(server: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with_parent(server)
    # Libraries print too, so the answers get a channel of their own.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    from core.base.devices import choose_device, device_name

    print(device_name(choose_device()), file=answers)
    for line in sys.stdin:
        _do(*json.loads(line))
        print("finished", file=answers)
        gc.collect()


def _do(action: str, target: str) -> None:
    try:
        if action == "import":
            import_module(target)
        else:
            run = Run(Path(target))
            with cache_in(Workspace.of(run).cache):
                execute(run)
    except InputError:
        pass
    except Exception:
        logging.exception("Could not %s %s", action, target)


if __name__ == "__main__":
    main(int(sys.argv[1]))
