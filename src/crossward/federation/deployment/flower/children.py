"""Flower's processes, which never outlive the command that started them."""

import fcntl
import logging
import os
import runpy
import secrets
import shutil
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from crossward.errors import CrosswardError

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True, slots=True)
class Home:
    """Flower's folder, which only its owner can enter."""

    path: Path

    @property
    def scratch(self) -> Path:
        """What lasts only as long as the command."""
        return self.path / "scratch"

    @property
    def secret(self) -> Path:
        """What a caller must know to take a task from Flower's port on loopback."""
        return self.scratch / "secret"

    def log(self, name: str) -> Path:
        return self.path / f"{name}.log"


@contextmanager
def occupy(folder: Path, command: str) -> Iterator[Home]:
    """Flower's home in `folder`, for one command at a time. Flower logs there, and SIGTERM unwinds as Ctrl-C does."""
    home = Home(folder.resolve() / "flower")
    with ExitStack() as stack:
        try:
            home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context((home.path / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(home.scratch, ignore_errors=True)
            home.scratch.mkdir(mode=0o700)
            home.secret.write_text(secrets.token_hex(32))
        except BlockingIOError:
            raise CrosswardError(f"Another `federate {command}` is using {folder}. Stop it first.") from None
        except OSError as error:
            raise CrosswardError(f"{home.path} could not be written: {error.strerror}.") from None
        stack.callback(shutil.rmtree, home.scratch, ignore_errors=True)
        stack.enter_context(_logging_to(home.log(command)))
        if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        yield home


@contextmanager
def child(
    name: str, arguments: Sequence[str], home: Home, *, sockets: Sequence[int] = ()
) -> Iterator[subprocess.Popen[bytes]]:
    """Run the module `name` of this package. It keeps nothing on disk, so it is stopped by killing it."""
    # Without a fixed threshold, glibc keeps the memory of freed messages.
    environment = os.environ | {"FLWR_HOME": str(home.scratch), "MALLOC_MMAP_THRESHOLD_": str(2**20)}
    with (
        home.log(name).open("ab") as log,
        subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", __name__, f"{__package__}.{name}", *arguments],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=environment,
            pass_fds=sockets,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    logger, handler = logging.getLogger("flwr"), logging.FileHandler(path, encoding="utf-8")
    handler.setLevel(logging.INFO)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    before = logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [handler], False
    try:
        yield
    finally:
        logger.handlers, logger.propagate = before
        handler.close()


def _exit_with_parent() -> None:
    """Standard input is a pipe from the parent, which the kernel closes however the parent ends."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        runpy.run_module(sys.argv.pop(1), run_name="__main__")
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)  # Flower's server threads would keep a failed process alive.
