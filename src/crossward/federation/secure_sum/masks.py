"""Pairwise masks, from the primitives of the `cryptography` package.

A mask key is X25519, signed with the site's P-384 key by ECDSA. A pair's secret goes through HKDF-SHA256 to give one
AES-256 key for each array, and that array's mask is the key stream of AES in counter mode.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from numpy.typing import NDArray

from crossward.federation.protocol.refusals import Refusal, RefusalError
from crossward.models.folder import Arrays

_SIGNATURE = ec.ECDSA(hashes.SHA384())
_BLOCK_BYTES = 1 << 18  # A mask is made in blocks that fit the CPU's cache.


@dataclass(frozen=True, slots=True)
class Roster:
    """The keys that a site holds itself, and never takes from a request.

    Attributes:
        name: This site's name.
        private_key: This site's private key.
        public_keys: Every site's public key, by name.
    """

    name: str
    private_key: ec.EllipticCurvePrivateKey = field(repr=False)
    public_keys: Mapping[str, ec.EllipticCurvePublicKey]

    def describe(self, sites: Sequence[str]) -> dict[str, str]:
        """Return the public keys of these sites as text. Refuses a site that is not on the roster."""
        if not self.public_keys.keys() >= set(sites):
            raise RefusalError(Refusal.ROSTER)
        form = Encoding.X962, PublicFormat.CompressedPoint
        return {site: self.public_keys[site].public_bytes(*form).hex() for site in sites}

    def new_masks(self, sites: Sequence[str], context: str) -> "Masks":
        """Start an attempt at a sum over `sites`. `context` is a digest of everything that the sum depends on."""
        return Masks(self, sites, context)


class Masks:
    """One site's masks for one attempt at a sum. Its private key is new, and is only ever in memory.

    Attributes:
        offer: The public mask key and its signature, for the coordinator to relay to the other sites.
    """

    def __init__(self, roster: Roster, sites: Sequence[str], context: str) -> None:
        self._roster, self._sites, self._context = roster, sites, [context, roster.describe(sites)]
        self._private_key = X25519PrivateKey.generate()
        key = self._private_key.public_key().public_bytes_raw().hex()
        signature = roster.private_key.sign(self._statement(roster.name, key), _SIGNATURE)
        self.offer = {"key": key, "signature": signature.hex()}

    def apply(self, arrays: Arrays, offers: Mapping[str, Any], purpose: object) -> Arrays:
        """Return masked copies of arrays of unsigned integers.

        Args:
            arrays: What to hide.
            offers: Each site's `offer`. All must be signed by that site's key on the roster, for the same context.
            purpose: JSON data. Calls with different arrays must have different purposes, so that no mask is reused.

        Raises:
            RefusalError: An offer is missing, or is not signed as it should be.
        """
        secrets = self._secrets(offers)
        keys = {site: offers[site]["key"] for site in self._sites}
        salt = hashlib.sha256(_canonical([self._context, keys])).digest()
        masked = {name: np.array(array, array.dtype.newbyteorder("<"), order="C") for name, array in arrays.items()}
        for name, array in masked.items():
            info = _canonical(["crossward mask 1", purpose, name, array.dtype.str, array.shape])
            for site, secret in secrets.items():
                key = HKDF(hashes.SHA256(), 32, salt, info).derive(secret)
                _add_key_stream(array.reshape(-1), key, subtract=site < self._roster.name)
        return masked

    def _secrets(self, offers: Mapping[str, Any]) -> dict[str, bytes]:
        """Verify the other sites' offers, and return the secret that this site shares with each."""
        secrets = {}
        try:
            for site in set(self._sites) - {self._roster.name}:
                key, signature = offers[site]["key"], bytes.fromhex(offers[site]["signature"])
                self._roster.public_keys[site].verify(signature, self._statement(site, key), _SIGNATURE)
                secrets[site] = self._private_key.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(key)))
        except (InvalidSignature, KeyError, TypeError, ValueError):
            raise RefusalError(Refusal.MASK_KEY) from None
        return secrets

    def _statement(self, site: str, key: str) -> bytes:
        """What a site signs. It cannot be mistaken for a timestamp, which Flower signs with the same key."""
        return _canonical(["crossward mask key 1", self._context, site, key])


def _add_key_stream(values: NDArray[Any], key: bytes, *, subtract: bool) -> None:
    """Add the key stream to the values, in place and with wraparound. A key is used once, so the nonce is zero."""
    stream = Cipher(algorithms.AES256(key), modes.CTR(bytes(16))).encryptor()
    zeros, step = memoryview(bytes(min(values.nbytes, _BLOCK_BYTES))), _BLOCK_BYTES // values.itemsize
    for start in range(0, len(values), step):
        block = values[start : start + step]
        mask = np.frombuffer(stream.update(zeros[: block.nbytes]), values.dtype)
        (np.subtract if subtract else np.add)(block, mask, out=block)


def _canonical(data: object) -> bytes:
    return json.dumps(data, sort_keys=True).encode()
