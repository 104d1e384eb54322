"""A site's check that the coordinator is up and accepts it, with a clear error if it does not.

A SuperNode cannot do this itself: it gives the same error for an unknown key as for a restart, and it exits on a bad
certificate without saying why.
"""

import secrets
import ssl
from base64 import b64encode
from datetime import UTC, datetime
from enum import IntEnum
from http import HTTPStatus
from pathlib import Path

import httpx
from flwr.common.constant import SYSTEM_TIME_TOLERANCE, TIMESTAMP_HEADER, TIMESTAMP_TOLERANCE
from flwr.supercore.constant import (
    FLEET_HTTP_PUBLIC_KEY_HEADER,
    FLEET_HTTP_SIGNATURE_HEADER,
    FLWR_PACKAGE_VERSION_METADATA_KEY,
)
from flwr.supercore.primitives.asymmetric import public_key_to_bytes, sign_message
from flwr.supercore.version import package_version

from crossward.errors import CrosswardError
from crossward.federation.deployment import credentials

HANDSHAKE_PATH = "/v1/fleet/greet"
SESSION_HEADER = "crossward-visit"


class Refusal(IntEnum):
    """The reasons for which the coordinator refuses a site, as HTTP statuses."""

    KEY = HTTPStatus.UNAUTHORIZED
    REPLACED = HTTPStatus.CONFLICT
    CLOCK = HTTPStatus.PRECONDITION_FAILED
    VERSION = HTTPStatus.UPGRADE_REQUIRED


class Handshake:
    """A site's signed request to the coordinator for its node id.

    Args:
        address: The coordinator's address, as HOST:PORT.
        ca: The coordinator's CA certificate.
        key: The site's private key.
    """

    def __init__(self, address: str, ca: Path, key: Path) -> None:
        self._host, self.address = _parse(address)
        self.ca, self.key = ca, key
        self._tls, self._private_key = credentials.client_tls_context(ca), credentials.read_private_key(key)
        self._session = secrets.token_hex(16)

    def node_id(self) -> int | None:
        """The site's node id, or None if the coordinator is unreachable. The id changes when the coordinator restarts.

        Raises:
            CrosswardError: The coordinator refused the site, or its certificate is not trusted.
        """
        try:
            response = httpx.post(
                f"https://{self.address}{HANDSHAKE_PATH}", headers=self._headers(), verify=self._tls, timeout=20
            )
        except httpx.TransportError as error:
            self._check_tls(error)
            return None
        if response.is_server_error:
            return None
        if response.is_success and response.text.isdecimal():
            return int(response.text)
        raise CrosswardError(self._explain(response))

    def _headers(self) -> dict[str, str]:
        timestamp = datetime.now(UTC).isoformat()
        return {
            FLEET_HTTP_PUBLIC_KEY_HEADER: b64encode(public_key_to_bytes(self._private_key.public_key())).decode(),
            FLEET_HTTP_SIGNATURE_HEADER: b64encode(sign_message(self._private_key, timestamp.encode())).decode(),
            TIMESTAMP_HEADER: timestamp,
            FLWR_PACKAGE_VERSION_METADATA_KEY: package_version,
            SESSION_HEADER: self._session,
        }

    def _check_tls(self, error: BaseException | None) -> None:
        while error is not None and not isinstance(error, ssl.SSLError):
            error = error.__cause__ or error.__context__
        if isinstance(error, ssl.SSLCertVerificationError):
            problem = credentials.explain_tls_error(error, self._host, self.ca)
            raise CrosswardError(f"The certificate of the coordinator at {self.address} {problem}") from None
        if getattr(error, "reason", None) in {"WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"}:
            raise CrosswardError(f"{self.address} does not use TLS. Check the coordinator's address.") from None

    def _explain(self, response: httpx.Response) -> str:
        coordinator = f"The coordinator at {self.address}"
        match response.status_code:
            case Refusal.KEY:
                fingerprint = credentials.fingerprint(credentials.to_openssh(self._private_key.public_key()))
                return (
                    f"{coordinator} does not know the key {self.key} ({fingerprint}). "
                    f"Send {self.key.name}.pub to its operator, who must add it and start `serve` again."
                )
            case Refusal.REPLACED:
                return f"Another process has joined {self.address} with the key {self.key}. Give each site its own key."
            case Refusal.CLOCK:
                return (
                    f"{coordinator} reports that this machine's clock is over {SYSTEM_TIME_TOLERANCE} seconds ahead "
                    f"or over {TIMESTAMP_TOLERANCE} seconds behind. Set both clocks from a time server."
                )
            case Refusal.VERSION:
                return (
                    f"{coordinator} runs Flower {response.text[:20]!r} and this site runs {package_version!r}. "
                    "Install the same version of crossward at both."
                )
        return f"{self.address} is not a crossward coordinator (HTTP {response.status_code}). Check the address."


def _parse(address: str) -> tuple[str, str]:
    """The host of an address, and the whole address as HOST:PORT."""
    bare = address.removeprefix("https://").removesuffix("/")
    host, _, port = bare.rpartition(":")
    try:
        url = httpx.URL(f"https://{bare}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if not (url.host and port.isdecimal() and 0 < int(port) < 2**16) or "/" in host:
        raise CrosswardError(f"{address!r} is not an address. Give it as HOST:PORT, such as fl.example.org:9092.")
    return url.host, bare
