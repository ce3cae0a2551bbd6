"""Starts the programs that are installed inside this package."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

PREFIX = Path(__file__).parent.absolute()


@contextlib.contextmanager
def _on_all_processors() -> Iterator[None]:
    """OpenMP may have bound this thread to one core, and a child would inherit that."""
    own = os.sched_getaffinity(0)
    usable = set(own)
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            usable |= os.sched_getaffinity(int(thread))
    os.sched_setaffinity(0, usable)
    try:
        yield
    finally:
        os.sched_setaffinity(0, own)


def run_hone(
    arguments: Sequence[str], *, verbose: bool, server: str | None = None
) -> tuple[int, str, str]:
    """Gives the exit status and both outputs. If verbose, standard error is also shown."""
    with _on_all_processors():
        process = subprocess.Popen(
            [PREFIX / "bin" / "hone", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            # Other users can read a program's arguments, and this may hold a token.
            env=os.environ | ({} if server is None else {"HONE_SERVER": server}),
            # Ctrl-C must reach it once only: a second would not let it keep what it has found.
            process_group=0,
        )
    remarks: list[str] = []

    def read_remarks() -> None:
        for line in process.stderr or ():
            remarks.append(line)
            if verbose:
                sys.stderr.write(line)

    reader = threading.Thread(target=read_remarks)
    with process:
        reader.start()
        assert process.stdout is not None
        try:
            output = process.stdout.read()
        except BaseException:
            process.send_signal(signal.SIGINT)
            process.stdout.read()
            raise
        finally:
            reader.join()
    return process.returncode, output, "".join(remarks)


def _become(name: str) -> NoReturn:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(PREFIX / "bin" / name, [name, *sys.argv[1:]])


def hone() -> NoReturn:
    _become("hone")


def replay() -> NoReturn:
    _become("hone-replay")


def server() -> NoReturn:
    _become("hone-server")


def worker() -> NoReturn:
    _become("hone-worker")
