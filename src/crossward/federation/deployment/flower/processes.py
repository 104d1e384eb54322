"""Starting Flower's child processes so that they never outlive the command that started them."""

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
class FlowerHome:
    """Flower's working folder, which only its owner can read."""

    path: Path

    @property
    def scratch(self) -> Path:
        """The folder of temporary files, deleted when the command ends."""
        return self.path / "scratch"

    @property
    def secret(self) -> Path:
        """The file with the secret that authenticates calls to Flower's loopback port."""
        return self.scratch / "secret"

    def log(self, name: str) -> Path:
        """The log file of the process called `name`."""
        return self.path / f"{name}.log"


@contextmanager
def lock_folder(folder: Path, command: str) -> Iterator[FlowerHome]:
    """Create and lock Flower's working folder inside `folder`, so that only one command uses it at a time.

    While the lock is held, Flower logs to a file there, and SIGTERM runs the same cleanup as Ctrl-C.
    """
    home = FlowerHome(folder.resolve() / "flower")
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
def child_process(
    name: str, arguments: Sequence[str], home: FlowerHome, *, sockets: Sequence[int] = ()
) -> Iterator[subprocess.Popen[bytes]]:
    """Run the module `name` of this package as a child process, which inherits the file descriptors in `sockets`.

    The child stores nothing on disk, so it is simply killed when the block ends.
    """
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
    previous = logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [handler], False
    try:
        yield
    finally:
        logger.handlers, logger.propagate = previous
        handler.close()


def _exit_with_parent() -> None:
    """Exit when the parent does. Standard input is a pipe from it, which the kernel closes however it ends."""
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
