import base64
import hashlib
import ipaddress
import stat
from datetime import timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.x509.verification import PolicyBuilder, Store

from crossward.errors import CrosswardError
from crossward.federation.deployment import credentials
from crossward.federation.deployment.credentials import (
    adopt_certificates,
    check_certificates,
    fingerprint,
    make_certificates,
    make_site_key,
    read_private_key,
    read_site_key,
)

HOSTS = ["fl.example.org", "127.0.0.1", "::1"]


@pytest.fixture
def issued(tmp_path):
    make_certificates(tmp_path / "issued", HOSTS)
    return tmp_path / "issued"


def adopt(issued, hosts=HOSTS, **others):
    files = {"ca": issued / "ca.crt", "certificate": issued / "server.crt", "key": issued / "server.key"}
    adopt_certificates(issued.with_name("adopted"), hosts, **files | others)
    return issued.with_name("adopted")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("host", [x509.DNSName("fl.example.org"), x509.IPAddress(ipaddress.ip_address("::1"))])
def test_a_new_certificate_passes_the_web_rules_for_each_host(issued, host):
    ca, leaf = (x509.load_pem_x509_certificate((issued / name).read_bytes()) for name in ("ca.crt", "server.crt"))
    assert PolicyBuilder().store(Store([ca])).build_server_verifier(host).verify(leaf, []) == [leaf, ca]


def test_the_only_key_kept_is_the_servers_and_it_is_private(issued):
    assert [file.name for file in issued.iterdir() if b"PRIVATE" in file.read_bytes()] == ["server.key"]
    assert mode(issued / "server.key") == 0o600


@pytest.mark.parametrize("hosts", [[], [""], ["fl.example.org:9092"], ["https://fl.example.org"], ["клиника.example"]])
def test_what_is_not_a_host_is_refused(tmp_path, hosts):
    with pytest.raises(CrosswardError, match="DNS name"):
        make_certificates(tmp_path, hosts)


def test_a_hospitals_certificates_are_copied_without_a_key_left_in_the_ca_file(issued):
    bundle = issued / "bundle.pem"
    bundle.write_bytes((issued / "server.key").read_bytes() + (issued / "ca.crt").read_bytes())
    adopted = adopt(issued, ca=bundle)

    for name in ("ca.crt", "server.crt", "server.key"):
        assert (adopted / name).read_bytes() == (issued / name).read_bytes()
    assert mode(adopted / "server.key") == 0o600


@pytest.mark.parametrize(
    ("part", "file", "message"),
    [
        ("key", "server.key", "is not the private key of"),
        ("ca", "ca.crt", "was not issued by the CA"),
        ("certificate", "server.key", "holds no certificate"),
        ("key", "absent", "could not be read"),
    ],
)
def test_files_that_do_not_belong_together_are_not_adopted(issued, tmp_path, part, file, message):
    make_certificates(tmp_path / "other", HOSTS)
    with pytest.raises(CrosswardError, match=message):
        adopt(issued, **{part: tmp_path / "other" / file})
    assert not (tmp_path / "adopted").exists()


def test_a_certificate_must_cover_every_host(issued):
    with pytest.raises(CrosswardError, match=r"another host than other\.example\.org"):
        adopt(issued, [*HOSTS, "other.example.org"])


def test_an_expired_certificate_is_neither_adopted_nor_served(issued, monkeypatch):
    monkeypatch.setattr(credentials, "_LIFETIME", timedelta(hours=-1))
    make_certificates(issued, HOSTS)
    for use in (adopt, check_certificates):
        with pytest.raises(CrosswardError, match="has expired"):
            use(issued)


def test_a_key_with_a_passphrase_is_refused_without_a_prompt(issued):
    key = serialization.load_pem_private_key((issued / "server.key").read_bytes(), None)
    locked = serialization.BestAvailableEncryption(b"passphrase")
    (issued / "server.key").write_bytes(
        key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, locked)
    )
    with pytest.raises(CrosswardError, match="has a passphrase"):
        adopt(issued)


def test_a_site_key_is_a_private_p384_pair(tmp_path):
    make_site_key(tmp_path / "east.key")
    public = read_site_key(tmp_path / "east.key.pub")

    assert public.startswith("ecdsa-sha2-nistp384 ")
    assert serialization.load_ssh_public_key(public.encode()) == read_private_key(tmp_path / "east.key").public_key()
    assert mode(tmp_path / "east.key") == 0o600


@pytest.mark.parametrize("existing", ["east", "east.pub"])
def test_a_site_key_is_never_overwritten(tmp_path, existing):
    (tmp_path / existing).write_text("precious")
    with pytest.raises(CrosswardError, match="never overwritten"):
        make_site_key(tmp_path / "east")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_the_wrong_file_of_a_key_pair_is_refused(tmp_path):
    make_site_key(tmp_path / "east")
    with pytest.raises(CrosswardError, match="is a private key"):
        read_site_key(tmp_path / "east")
    with pytest.raises(CrosswardError, match="is a public key"):
        read_private_key(tmp_path / "east.pub")


@pytest.mark.parametrize("content", [b"", b"\xff\xfe", b"ecdsa-sha2-nistp384 AAAA"])
def test_what_is_not_a_public_key_is_refused(tmp_path, content):
    (tmp_path / "east.pub").write_bytes(content)
    with pytest.raises(CrosswardError, match="not a P-384 public key"):
        read_site_key(tmp_path / "east.pub")


def test_a_key_that_went_through_an_editor_keeps_its_fingerprint(tmp_path):
    make_site_key(tmp_path / "east")
    line = (tmp_path / "east.pub").read_text().strip()
    (tmp_path / "mailed.pub").write_bytes(f"\ufeff{line} it@east\r\n".encode())

    digest = hashlib.sha256(base64.b64decode(line.split()[1])).hexdigest()
    assert fingerprint(read_site_key(tmp_path / "mailed.pub")).replace("-", "") == digest[:24]
