"""The background process: reads a run's folder a line, executes it, and answers with a line."""

import gc
import json
import logging
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from core.base.errors import InputError
from core.runs.execute import execute
from core.runs.run import Run


def _listen(folders: "SimpleQueue[str]") -> None:
    for line in sys.stdin:
        folders.put(json.loads(line))
    # The pipe closes however the server ends, even if it is killed, and a run in progress must not outlive it.
    os._exit(0)


def main(preload: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Libraries print too, so the answers get a channel of their own.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    folders: SimpleQueue[str] = SimpleQueue()
    Thread(target=_listen, args=(folders,), daemon=True).start()

    from core.base.devices import choose_device, device_name

    print(device_name(choose_device()), file=answers)
    for module in preload:
        if folders.empty():
            import_module(module)
    while True:
        try:
            execute(Run(Path(folders.get())))
        except InputError:
            pass
        except Exception:
            logging.exception("A run failed")
        print("finished", file=answers)
        gc.collect()


if __name__ == "__main__":
    main(sys.argv[1:])
