"""The roster of the sites' public keys. It travels in `ca.crt`, as lines that TLS libraries skip."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from crossward.errors import CrosswardError
from crossward.federation.deployment import credentials
from crossward.federation.secure_sum.masks import Roster
from crossward.files import replacing

_PREFIX = "# site "


def write_roster(ca: Path, site_keys: Mapping[str, str]) -> bool:
    """Make these keys the roster in the CA's file, and return whether that changed it."""
    before = credentials.read_file(ca).decode()
    lines = [line for line in before.splitlines() if not line.startswith(_PREFIX)]
    lines += [f"{_PREFIX}{quote(name)} {key}" for name, key in sorted(site_keys.items())]
    if changed := lines != before.splitlines():
        with replacing(ca, private=False) as draft:
            draft.write_text("\n".join(lines) + "\n")
    return changed


def read_roster(ca: Path, key: Path) -> Roster:
    """Return the roster in the CA's file, as the site with the private key `key` holds it."""
    private_key = credentials.read_private_key(key)
    keys = {name: credentials.parse_site_key(line, f"A key in {ca}") for name, line in _site_keys(ca).items()}
    names = {credentials.to_openssh(public_key): name for name, public_key in keys.items()}
    if len(names) < len(keys):
        raise CrosswardError(f"Two sites in {ca} have the same key. Each site must make its own.")
    if (own := credentials.to_openssh(private_key.public_key())) not in names:
        raise CrosswardError(
            f"The roster of sites in {ca} does not have the key {key} ({credentials.fingerprint(own)}).\n"
            f"Send {key.name}.pub to the coordinator, and ask for its ca.crt again once it has started `serve`."
        )
    return Roster(names[own], private_key, keys)


def fingerprints(ca: Path) -> dict[str, str]:
    """Return the fingerprint of each site on the roster in the CA's file, by name."""
    return {name: credentials.fingerprint(line) for name, line in _site_keys(ca).items()}


def _site_keys(ca: Path) -> dict[str, str]:
    lines = credentials.read_file(ca).decode(errors="replace").splitlines()
    entries = [line.removeprefix(_PREFIX).partition(" ") for line in lines if line.startswith(_PREFIX)]
    return {credentials.site_name(unquote(name)): key for name, _, key in entries}
