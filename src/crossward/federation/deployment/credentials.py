"""The coordinator's certificates and the sites' keys."""

import base64
import hashlib
import ipaddress
import os
import re
import ssl
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from crossward.errors import CrosswardError

CA, CERTIFICATE, KEY = "ca.crt", "server.crt", "server.key"

_LIFETIME = timedelta(days=825)
_DNS_NAME = re.compile(r"(?!-)[\w-]{1,63}(\.[\w-]{1,63})*", re.ASCII)
_SITE_NAME = re.compile(r"\w[\w-]{0,39}")
_MAKE_A_KEY = "Make one with `crossward federate keygen`."

# OpenSSL's X509_V_ERR codes.
_OUT_OF_DATE = {9, 10}
_OTHER_HOST = {62, 64}


def make_certificates(folder: Path, hosts: Sequence[str]) -> None:
    """Write a new CA and a server certificate for `hosts`. The CA's key is not kept, so it can sign nothing else."""
    names = _alternative_names(hosts)
    ca_key, key = ec.generate_private_key(ec.SECP384R1()), ec.generate_private_key(ec.SECP384R1())
    signs_certificates = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    ca = (
        _unsigned("crossward CA", ca_key, ca_key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
        .sign(ca_key, hashes.SHA384())
    )
    certificate = (
        _unsigned("crossward coordinator", key, ca_key)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(ca_key, hashes.SHA384())
    )
    _write(folder / KEY, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()), private=True)
    _write(folder / CERTIFICATE, certificate.public_bytes(Encoding.PEM))
    _write(folder / CA, ca.public_bytes(Encoding.PEM))


def adopt_certificates(folder: Path, hosts: Sequence[str], ca: Path, certificate: Path, key: Path) -> None:
    """Copy a hospital's own certificates into `folder`, after checking that they are valid for all of `hosts`."""
    _alternative_names(hosts)
    for host in hosts:
        _check_handshake(ca, certificate, key, host)
    # Only the certificates are copied: a PEM file may hold a key too, and ca.crt is sent to every site.
    chain, authorities = _read_certificates(certificate), _read_certificates(ca)
    _write(folder / KEY, read_file(key), private=True)
    _write(folder / CERTIFICATE, chain)
    _write(folder / CA, authorities)


def check_certificates(folder: Path) -> None:
    """Raise an error if the coordinator's certificates are missing, mismatched or expired."""
    _check_handshake(folder / CA, folder / CERTIFICATE, folder / KEY, host=None)


def client_tls_context(ca: Path) -> ssl.SSLContext:
    """TLS settings for a client that trusts this CA and no other."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=_read_certificates(ca).decode())
    return context


def explain_tls_error(error: ssl.SSLCertVerificationError, host: str | None, ca: Path) -> str:
    """Why a certificate failed verification, as the end of a sentence that starts with its name."""
    if error.verify_code in _OTHER_HOST:
        return f"is for another host than {host}. Use a name that it lists, or have one issued for this name."
    if error.verify_code in _OUT_OF_DATE:
        return "has expired or is not valid yet. Check this machine's clock, or have a new one issued."
    return f"was not issued by the CA in {ca} ({error.verify_message}). Use the file of the CA that issued it."


def site_name(name: str) -> str:
    """The name, if a site may have it."""
    if not _SITE_NAME.fullmatch(name):
        raise CrosswardError(f"A site cannot be called {name!r}. Use up to 40 letters, digits, hyphens or underscores.")
    return name


def make_site_key(path: Path) -> None:
    """Write a private key at `path`, and beside it `path.pub`, which goes to the coordinator."""
    public = path.with_name(f"{path.name}.pub")
    for existing in filter(os.path.lexists, (path, public)):
        raise CrosswardError(f"{existing} exists, and a key is never overwritten. Name another file.")
    key = ec.generate_private_key(ec.SECP384R1())
    _write(path, key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()), private=True)
    _write(public, f"{to_openssh(key.public_key())}\n".encode())


def read_site_key(path: Path) -> str:
    """A site's public key, as one line without a comment."""
    content = read_file(path)
    if b"PRIVATE KEY" in content:
        raise CrosswardError(
            f"{path} is a private key, which must stay at its site. Give the .pub file that was made with it."
        )
    return to_openssh(parse_site_key(content.decode("utf-8-sig", errors="replace"), str(path)))


def parse_site_key(line: str, source: str) -> ec.EllipticCurvePublicKey:
    """The public key in an OpenSSH line. An error calls it `source`."""
    with suppress(ValueError, UnsupportedAlgorithm):
        key = serialization.load_ssh_public_key(line.strip().encode())
        if isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP384R1):
            return key
    raise CrosswardError(f"{source} is not a P-384 public key in OpenSSH format. {_MAKE_A_KEY}")


def read_private_key(path: Path) -> ec.EllipticCurvePrivateKey:
    """A site's private key, with which it signs its requests."""
    content = read_file(path)
    if content.startswith(b"ecdsa-"):
        raise CrosswardError(f"{path} is a public key. Give the private key: the file of the same name without .pub.")
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        key = serialization.load_ssh_private_key(content, password=None)
        if isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP384R1):
            return key
    raise CrosswardError(f"{path} is not a P-384 private key in OpenSSH format without a passphrase. {_MAKE_A_KEY}")


def to_openssh(key: ec.EllipticCurvePublicKey) -> str:
    """A public key as the line in its .pub file."""
    return key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def fingerprint(public: str) -> str:
    """The start of the SHA-256 of a site's public key or a PEM certificate, short enough to compare by phone."""
    if "BEGIN CERTIFICATE" in public:
        digest = x509.load_pem_x509_certificate(public.encode()).fingerprint(hashes.SHA256())
    else:
        digest = hashlib.sha256(base64.b64decode(public.split()[1])).digest()
    return digest[:12].hex("-", 2)


def _alternative_names(hosts: Sequence[str]) -> list[x509.GeneralName]:
    if not hosts:
        raise CrosswardError(
            "A certificate needs a host. Give the DNS name or IP address that the sites will connect to."
        )
    names: list[x509.GeneralName] = []
    for host in hosts:
        try:
            names.append(x509.IPAddress(ipaddress.ip_address(host)))
        except ValueError:
            if not _DNS_NAME.fullmatch(host):
                raise CrosswardError(
                    f"{host!r} is not a DNS name or an IP address. Give it in ASCII, without https:// or a port."
                ) from None
            names.append(x509.DNSName(host))
    return names


def _unsigned(
    name: str, key: ec.EllipticCurvePrivateKey, ca_key: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]))
        .issuer_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "crossward CA")]))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()), critical=False)
    )


def _check_handshake(ca: Path, certificate: Path, key: Path, host: str | None) -> None:
    """Run a TLS handshake in memory, so that the files are checked by the same library that the sites will use."""
    _read_certificates(certificate)
    if b"ENCRYPTED" in read_file(key):
        raise CrosswardError(f"{key} has a passphrase. Give a copy without one: `openssl pkey -in {key} -out {KEY}`.")
    server_context, client_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), client_tls_context(ca)
    client_context.check_hostname = host is not None
    try:
        server_context.load_cert_chain(certificate, key)
    except ssl.SSLError:
        raise CrosswardError(f"{key} is not the private key of {certificate}. Give its key, in PEM format.") from None

    to_server, to_client = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = client_context.wrap_bio(to_client, to_server, server_hostname=host)
    server = server_context.wrap_bio(to_server, to_client, server_side=True)
    try:
        for side in (client, server) * 3:
            with suppress(ssl.SSLWantReadError):
                side.do_handshake()
    except ssl.SSLCertVerificationError as error:
        raise CrosswardError(f"{certificate} {explain_tls_error(error, host, ca)}") from None
    except ssl.SSLError as error:
        raise CrosswardError(f"{certificate} cannot be used for TLS ({error.reason}). Have a new one issued.") from None


def _read_certificates(path: Path) -> bytes:
    try:
        return b"".join(cert.public_bytes(Encoding.PEM) for cert in x509.load_pem_x509_certificates(read_file(path)))
    except ValueError:
        raise CrosswardError(f"{path} holds no certificate. Give a PEM file, with a BEGIN CERTIFICATE line.") from None


def read_file(path: Path) -> bytes:
    """The contents of a key or certificate file."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise CrosswardError(f"{path} could not be read: {error.strerror}.") from None


def _write(path: Path, content: bytes, *, private: bool = False) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.touch(mode=0o600 if private else 0o644, exist_ok=False)
        path.write_bytes(content)
    except OSError as error:
        raise CrosswardError(f"{path} could not be written: {error.strerror}.") from None
