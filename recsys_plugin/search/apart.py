"""Saving the next base in a process of its own. In a server's thread, a large one would hold the GIL for seconds."""

import logging
import pickle
import subprocess
import sys
import threading

from recsys_plugin.processes import tune_the_interpreter, yield_the_processor
from recsys_plugin.settings import Settings

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1


def save_base_apart(settings: Settings, stopping: threading.Event) -> None:
    """Returns when the process has ended, or `stopping` has ended it. The folder shows whether it saved one."""
    command = [sys.executable, "-P", "-m", __name__]
    try:
        # A group of its own keeps Ctrl-C from it. A session of its own would undo its low priority.
        with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as process:
            assert process.stdin
            pickle.dump(settings, process.stdin)  # any user can read a command line, and these hold passwords
            process.stdin.close()
            while process.poll() is None:
                if stopping.wait(_POLL_SECONDS):
                    process.kill()
                    return
        if process.returncode:
            raise ChildProcessError(f"it ended with status {process.returncode}")
    except OSError as error:
        log.warning("The next index is built in this process, since another could not do it: %s", error)


def _main() -> None:
    yield_the_processor()  # before numpy and FAISS start their threads, which inherit it
    tune_the_interpreter()
    from recsys_plugin.catalog.database import Database
    from recsys_plugin.logs import set_up_logs
    from recsys_plugin.search.views import save_base

    set_up_logs()
    settings = pickle.load(sys.stdin.buffer)
    try:
        with Database(settings) as database:
            save_base(database, settings)
    except Exception:
        log.exception("The next index could not be built.")
        raise SystemExit(1) from None


if __name__ == "__main__":
    _main()
