"""How a site learns whether the coordinator is up and will have it, and if not, why.

A SuperNode gives one error for an unknown key and for a restart, and exits on a bad certificate without a cause.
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

GREETING_PATH = "/v1/fleet/greet"
VISIT_HEADER = "crossward-visit"


class Refusal(IntEnum):
    """Why the coordinator turns a site away, as an HTTP status."""

    KEY = HTTPStatus.UNAUTHORIZED
    REPLACED = HTTPStatus.CONFLICT
    CLOCK = HTTPStatus.PRECONDITION_FAILED
    VERSION = HTTPStatus.UPGRADE_REQUIRED


class Greeter:
    """Greets the coordinator in a site's name."""

    def __init__(self, address: str, ca: Path, key: Path) -> None:
        self._host, self.address = _parse(address)
        self.ca, self.key = ca, key
        self._tls, self._private = credentials.trusting(ca), credentials.read_private_key(key)
        self._visit = secrets.token_hex(16)

    def greet(self) -> int | None:
        """The site's node id, which is new at each start of the coordinator, or None while that is out of reach."""
        try:
            response = httpx.post(
                f"https://{self.address}{GREETING_PATH}", headers=self._headers(), verify=self._tls, timeout=20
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
            FLEET_HTTP_PUBLIC_KEY_HEADER: b64encode(public_key_to_bytes(self._private.public_key())).decode(),
            FLEET_HTTP_SIGNATURE_HEADER: b64encode(sign_message(self._private, timestamp.encode())).decode(),
            TIMESTAMP_HEADER: timestamp,
            FLWR_PACKAGE_VERSION_METADATA_KEY: package_version,
            VISIT_HEADER: self._visit,
        }

    def _check_tls(self, error: BaseException | None) -> None:
        while error is not None and not isinstance(error, ssl.SSLError):
            error = error.__cause__ or error.__context__
        if isinstance(error, ssl.SSLCertVerificationError):
            fault = credentials.explain_distrust(error, self._host, self.ca)
            raise CrosswardError(f"The certificate of the coordinator at {self.address} {fault}") from None
        if getattr(error, "reason", None) in {"WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"}:
            raise CrosswardError(f"{self.address} does not speak TLS. Check the coordinator's address.") from None

    def _explain(self, response: httpx.Response) -> str:
        coordinator = f"The coordinator at {self.address}"
        match response.status_code:
            case Refusal.KEY:
                fingerprint = credentials.fingerprint(credentials.openssh(self._private.public_key()))
                return (
                    f"{coordinator} does not know the key {self.key} ({fingerprint}). "
                    f"Send {self.key.name}.pub to its operator, who must add it and start `serve` again."
                )
            case Refusal.REPLACED:
                return f"Another process has joined {self.address} with the key {self.key}. Give each site its own key."
            case Refusal.CLOCK:
                return (
                    f"{coordinator} finds this machine's clock over {SYSTEM_TIME_TOLERANCE} seconds ahead of its own, "
                    f"or over {TIMESTAMP_TOLERANCE} behind. Set both clocks from a time server."
                )
            case Refusal.VERSION:
                return (
                    f"{coordinator} runs Flower {response.text[:20]!r} and this site runs {package_version!r}. "
                    "Install the same version of crossward at both."
                )
        return f"{self.address} is not a crossward coordinator (HTTP {response.status_code}). Check the address."


def _parse(address: str) -> tuple[str, str]:
    """The host, and HOST:PORT."""
    bare = address.removeprefix("https://").removesuffix("/")
    host, _, port = bare.rpartition(":")
    try:
        url = httpx.URL(f"https://{bare}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if not (url.host and port.isdecimal() and 0 < int(port) < 2**16) or "/" in host:
        raise CrosswardError(f"{address!r} is not an address. Give it as HOST:PORT, such as fl.example.org:9092.")
    return url.host, bare
