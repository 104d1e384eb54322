"""`serve`: running the server."""

import logging
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from crossward.assertion.classifier import Classifier
from crossward.coding.coder import Coder
from crossward.errors import CrosswardError
from crossward.progress import log
from crossward.serving.app import create_app
from crossward.serving.service import Service
from crossward.web import listening
from crossward.web.guard import Access, new_token

_MAX_BODY_BYTES = 8_000_000
_TOKEN = re.compile(r"[!-~]{16,}")


def _announce(address: str, token: str | None) -> None:
    print(address, *([f"Token: {token}"] if token else []), sep="\n", flush=True)


def serve(
    model: Coder | str | Path | None = None,
    *,
    mention_model: Classifier | str | Path | None = None,
    terms: Sequence[str | Path] = (),
    host: str = listening.LOOPBACK,
    port: int = 8750,
    token_file: str | Path | None = None,
    certificate: str | Path | None = None,
    key: str | Path | None = None,
    max_waiting: int = 32,
    on_ready: Callable[[str, str | None], object] = _announce,
) -> None:
    """Answer requests for codes, mentions, audits and lookups over HTTP, until interrupted.

    Args:
        model: A `Coder` or its folder. By default, the built-in coder.
        mention_model: A `Classifier` or its folder. By default, the rule-based cues.
        terms: What `/mentions` looks for, as for `mentions`.
        host: The IP address to listen on. Any but a loopback address needs `certificate` and `key`.
        port: The port. With 0, a free one is chosen.
        token_file: A file that holds the token. Without one it is `CROSSWARD_TOKEN`, or else a new one.
        certificate: The server's TLS certificate, as a PEM file.
        key: Its private key.
        max_waiting: The most requests that may be in progress or waiting. Another is answered with 429.
        on_ready: Called with the server's URL, and with the token if it is a new one.
    """
    if bool(certificate) != bool(key):
        raise CrosswardError("TLS needs both --certificate and --key.")
    tls = listening.Tls(Path(certificate), Path(key)) if certificate and key else None
    given = _given_token(token_file)
    with listening.listen(port, host, tls) as listener:
        service = Service(model if isinstance(model, Coder) else Coder.load(model), Classifier.of(mention_model), terms)
        service.prepare()
        authority = listening.authority_of(listener)
        access = Access(
            hosts=() if tls else (authority, f"localhost:{listener.getsockname()[1]}"),
            token=given or new_token(),
            without_token="Send the server's token in the header Authorization: Bearer.",
            open_paths=("/health",),
            max_body_bytes=_MAX_BODY_BYTES,
            max_requests=max_waiting,
        )
        with _quiet_worker() as worker:
            app = create_app(service, access, worker)
            on_ready(f"{'https' if tls else 'http'}://{authority}", None if given else access.token)
            listening.run(app, listener, tls)


def _given_token(file: str | Path | None) -> str | None:
    try:
        token = Path(file).read_text("utf-8-sig", "replace") if file else os.environ.get("CROSSWARD_TOKEN")
    except OSError as error:
        raise CrosswardError(f"{file} could not be read: {error.strerror}.") from None
    if token is not None and not _TOKEN.fullmatch(token.strip()):
        raise CrosswardError(
            f"The token in {file or 'CROSSWARD_TOKEN'} must be 16 or more ASCII characters, without spaces.\n"
            "`openssl rand -hex 32` makes one."
        )
    return token and token.strip()


@contextmanager
def _quiet_worker() -> Iterator[Executor]:
    """One thread for all the work. What it would log about a request, such as its date, is in the answer instead."""

    def is_of_another_thread(record: logging.LogRecord) -> bool:
        return not threading.current_thread().name.startswith("serving")

    worker = ThreadPoolExecutor(1, "serving")
    log.addFilter(is_of_another_thread)
    try:
        yield worker
    finally:
        worker.shutdown(cancel_futures=True)
        log.removeFilter(is_of_another_thread)
