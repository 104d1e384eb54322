"""Listening on a port, and running an application there."""

import os
import socket
import ssl
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

import uvicorn
from starlette.types import ASGIApp

from crossward.errors import CrosswardError

LOOPBACK = "127.0.0.1"


class Tls(NamedTuple):
    """A server's certificate and its private key, as PEM files."""

    certificate: Path
    key: Path

    def check(self) -> None:
        """Raise an error if the files cannot be read, or do not belong together."""
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key, password=lambda: "")
        except OSError:
            raise CrosswardError(
                f"{self.certificate} and {self.key} could not be read as a certificate and its key.\n"
                "Give two PEM files that belong together, with no password on the key."
            ) from None


def listen(port: int, host: str = LOOPBACK, tls: Tls | None = None) -> socket.socket:
    """Return a socket that listens on an IP address. Without TLS, only a loopback address is allowed."""
    try:
        address = ip_address(LOOPBACK if host == "localhost" else host)
    except ValueError:
        raise CrosswardError("--host must be an IP address of this machine, such as 127.0.0.1.") from None
    if not (address.is_loopback or tls):
        raise CrosswardError(f"At {host}, notes would cross the network in the clear. Give --certificate and --key.")
    if tls:
        tls.check()
    try:
        listener = socket.create_server(
            (str(address), port), family=socket.AF_INET6 if address.version == 6 else socket.AF_INET
        )
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise CrosswardError(f"Port {port} cannot be used: {cause}. Choose another --port, or 0 for any.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or each answer waits 40 ms for an ACK
    return listener


def authority_of(listener: socket.socket) -> str:
    """Return a socket's address and port as a URL has them."""
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def run(app: ASGIApp, listener: socket.socket, tls: Tls | None = None) -> None:
    """Answer requests until interrupted. No request is logged: an address may hold a token, or words searched for."""
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=10,
        ssl_certfile=tls and tls.certificate,
        ssl_keyfile=tls and tls.key,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
