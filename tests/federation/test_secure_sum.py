"""The secure sum on its own: real keys and masks, with values that the tests choose."""

import ssl
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

from crossward import CrosswardError
from crossward.federation.deployment import credentials
from crossward.federation.deployment.roster import fingerprints, read_roster, write_roster
from crossward.federation.protocol.messages import Payload
from crossward.federation.protocol.refusals import Refusal, RefusalError
from crossward.federation.secure_sum import fixed_point, sketch
from crossward.federation.secure_sum.contribution import Contribution
from crossward.federation.secure_sum.masks import Roster
from crossward.federation.secure_sum.receiver import ExpiredError, InvalidSumError, secure_sum
from crossward.federation.secure_sum.sender import Membership, Sender

NAMES = ["east", "north", "west"]
KEYS = {name: ec.generate_private_key(ec.SECP384R1()) for name in [*NAMES, "outsider"]}


def membership(name, key=None):
    return Membership(name, Roster(name, KEYS[key or name], {site: KEYS[site].public_key() for site in NAMES}))


def contribution(name):
    size = len(name) + NAMES.index(name)  # 4, 6 and 6
    totals = {"notes": size, "nested": {"loss": size / 4, "codes": Counter({"I10": size, f"only at {name}": 1})}}
    return Contribution(totals, {"weights": np.full(4000, size, np.float32)}, lambda name: size / 16)


class Sites:
    """Three senders, whose requests and replies a test can change."""

    def __init__(self, make=contribution):
        self.senders, self.make, self.replies = {name: Sender(membership(name)) for name in NAMES}, make, []
        self.change_request = self.change_reply = lambda name, payload: payload

    def ask(self, request):
        for name in NAMES:
            asked, sender = self.change_request(name, request), self.senders[name]
            if asked.kind == "step":
                reply = Payload("step", sender.offer(NAMES, asked.sha256, lambda name=name: self.make(name)))
            else:
                reply = sender.reply(asked)
            if reply.kind == "expired":
                raise ExpiredError
            self.replies.append(reply)
            yield name, self.change_reply(name, reply)

    def sum(self):
        return secure_sum(self.ask, Payload("step"))

    def masked_weights(self):
        return [reply.arrays['["update", "weights"]'] for reply in self.replies if reply.kind == "sum"]


def test_the_coordinator_gets_the_totals_and_the_weighted_average():
    result = Sites().sum()
    codes = {"I10": 16, "only at east": 1, "only at north": 1, "only at west": 1}
    assert result.totals == {"notes": 16, "nested": {"loss": 4.0, "codes": codes}}
    assert set(result.updates["weights"].tolist()) == {(16 + 36 + 36) / 16}


def test_a_reply_and_any_sum_of_fewer_than_all_look_random_and_masks_are_never_reused():
    sites = Sites()
    sites.sum()
    sites.sum()
    east, north, west, east_again, *_ = sites.masked_weights()
    for seen in (east, north, west, east + north, east + west, north + west, east - east_again):
        assert np.unpackbits(seen.view(np.uint8)).reshape(-1, 32).mean(0) == pytest.approx(0.5, abs=0.06)
        assert len(np.unique(seen)) > 3990
    assert not any(b"only" in array.tobytes() for reply in sites.replies for array in reply.arrays.values())


def test_equal_arrays_of_one_reply_get_different_masks():
    sites = Sites(lambda name: Contribution({"a": [0] * 8, "b": [0] * 8}))
    sites.sum()
    arrays = sites.replies[-1].arrays
    assert not np.isin(arrays['["integer", "a"]'], arrays['["integer", "b"]']).any()


def offer_of(name, key, context):
    return membership(name, key).roster.new_masks(NAMES, f" {context}").offer


@pytest.mark.parametrize(
    "change",
    [
        lambda offers: offers | {"west": offer_of("west", "outsider", Payload("step").sha256)},
        lambda offers: offers | {"west": offers["west"] | {"key": offers["north"]["key"]}},
        lambda offers: offers | {"west": offers["north"]},
        lambda offers: offers | {"west": offer_of("west", "west", "another request")},
        lambda offers: {name: offers[name] for name in ("east", "north")},
        lambda offers: offers | {"west": {"key": 7}},
    ],
    ids=["signed by an outsider", "swapped key", "another site's offer", "another request's", "left out", "malformed"],
)
def test_a_mask_key_that_its_site_did_not_sign_for_this_request_is_refused(change):
    sites = Sites()
    sites.change_request = lambda name, request: (
        Payload("sum", {"offers": change(request.metadata["offers"])}) if request.kind == "sum" else request
    )
    with pytest.raises(RefusalError) as refusal:
        sites.sum()
    assert refusal.value.reason == Refusal.MASK_KEY
    assert not sites.masked_weights()


def test_sites_that_were_sent_different_weights_send_nothing():
    sites = Sites()
    sites.change_request = lambda name, request: replace(request, arrays={"w": np.full(1, name == "west")})
    with pytest.raises(RefusalError, match="mask key"):
        sites.sum()
    assert not sites.masked_weights()


@pytest.mark.parametrize("kind", ["sum", "sketch"])
def test_a_restarted_site_makes_the_sum_start_again_and_the_others_do_not_compute_again(kind):
    computed, restarts = [], ["west"]
    sites = Sites(lambda name: computed.append(name) or contribution(name))

    def restart(name, request):
        if request.kind == kind and restarts == [name]:
            sites.senders[name] = Sender(membership(restarts.pop()))
        return request

    sites.change_request = restart
    assert sites.sum().totals == Sites().sum().totals
    assert computed == [*NAMES, "west"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda asked: {"offers": []}, Refusal.MALFORMED),
        (lambda asked: {"seed": -1}, Refusal.MALFORMED),
        (lambda asked: {"keys": {}}, Refusal.MALFORMED),
        (lambda asked: {"keys": {name: [96] for name in asked["keys"]}}, Refusal.MALFORMED),
        (lambda asked: {"keys": {name: [10**400] * 5 for name in asked["keys"]}}, Refusal.TOO_MANY_KEYS),
    ],
)
def test_a_malformed_or_huge_request_for_sketches_is_refused(change, reason):
    sites = Sites()
    sites.change_request = lambda name, request: (
        Payload("sketch", request.metadata | change(request.metadata)) if request.kind == "sketch" else request
    )
    with pytest.raises(RefusalError) as refusal:
        sites.sum()
    assert refusal.value.reason == reason


@pytest.mark.parametrize(("value", "share"), [(np.nan, 0), (np.inf, 0), (-129, 0), (1, np.nan), (1, -0.1), (1, 1.1)])
def test_a_site_checks_its_own_update_and_sends_no_bad_one(value, share):
    sites = Sites(lambda name: Contribution({}, {"weights": np.array([0, value], np.float32)}, lambda name: share))
    with pytest.raises(RefusalError, match="NaN or an implausibly large value"):
        sites.sum()
    assert not sites.replies


@pytest.mark.parametrize(
    ("spoil", "error", "cause"),
    [
        (lambda array: array + 1, InvalidSumError, "not valid"),
        (lambda array: array + (2**31 if array.size == 4000 else 0), InvalidSumError, "not valid"),
        (lambda array: array[None], CrosswardError, "east and west sent arrays"),
        (np.float64, CrosswardError, "east and west sent arrays"),
    ],
    ids=["masks do not cancel", "out of range", "shape", "type"],
)
def test_the_coordinator_checks_the_sum(spoil, error, cause):
    sites = Sites()
    sites.change_reply = lambda name, reply: (
        replace(reply, arrays={key: spoil(array) for key, array in reply.arrays.items()}) if name == "west" else reply
    )
    with pytest.raises(error, match=cause):
        sites.sum()


@pytest.mark.parametrize(
    ("sites", "reason"),
    [
        (["east", "north"], Refusal.TOO_FEW_SITES),
        (["east", "east", "north"], Refusal.ROSTER),
        (["east", "north", "outsider"], Refusal.ROSTER),
        (["north", "west"], Refusal.ROSTER),
    ],
)
def test_a_site_is_summed_only_with_two_others_of_its_roster(sites, reason):
    with pytest.raises(RefusalError) as refusal:
        membership("east").check(sites)
    assert refusal.value.reason == reason


@given(st.lists(st.tuples(st.floats(-128, 128, width=32), st.integers(1, 10**6)), min_size=1, max_size=20))
def test_an_average_in_fixed_point_is_the_plain_one_within_rounding(sites):
    values, notes = np.array(sites).T
    encoded = [fixed_point.encode_update(np.float32([value]), count / notes.sum()) for value, count in sites]
    (average,) = fixed_point.decode_update(np.sum(encoded, 0, np.uint32))
    tolerance = len(sites) * fixed_point.UPDATE_STEP / 2 + 2e-7 * np.abs(values).max()
    assert average == pytest.approx(np.average(values, weights=notes), abs=tolerance)


def test_a_codes_row_is_averaged_over_the_sites_that_have_the_code():
    first = fixed_point.encode_update(np.full((3, 2), 1, np.float32), [0.5, 0, 0])
    second = fixed_point.encode_update(np.full((3, 2), 5, np.float32), [0.5, 1, 0])
    assert fixed_point.decode_update(first + second).tolist() == [[3, 3], [5, 5], [0, 0]]


def summed_tables(parts):
    keys = np.sum([sketch.keys_by_width(part) for part in parts], 0).tolist()
    tables = [sketch.encode(part, keys, seed=0) for part in parts]
    return keys, {width: sum(table[width] for table in tables) for width in tables[0]}


KEYS_OF_COUNTS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=40)


@given(st.lists(st.dictionaries(KEYS_OF_COUNTS, st.integers(1, 10**8)), min_size=1, max_size=4))
def test_summed_sketches_decode_to_the_summed_counts_and_depend_on_nothing_else(parts):
    (keys, tables), total = summed_tables(parts), sum(map(Counter, parts), Counter())
    assert all(np.array_equal(table, tables[width]) for width, table in sketch.encode(total, keys, seed=0).items())
    assert sum((sketch.decode(table, seed=0) for table in tables.values()), Counter()) == total


def test_a_large_sketch_of_similar_keys_decodes_and_one_that_is_too_small_says_so():
    counts = {f"chest pain\tR{number:05}": 3 for number in range(20_000)}
    assert sketch.decode(summed_tables([counts])[1][32], seed=0) == counts
    with pytest.raises(sketch.UndecodableError):
        sketch.decode(sketch.encode(counts, [10_000] * len(sketch.KEY_WIDTHS), seed=0)[32], seed=0)


def test_the_roster_travels_in_the_ca_file_which_tls_still_reads(tmp_path):
    credentials.make_certificates(tmp_path, ["127.0.0.1"])
    ca, keys = tmp_path / "ca.crt", {}
    for name in ("север", "south", "late"):
        credentials.make_site_key(tmp_path / name)
        keys[name] = credentials.read_site_key(tmp_path / f"{name}.pub")
    del keys["late"]
    assert [write_roster(ca, keys), write_roster(ca, keys)] == [True, False]
    assert len(ssl.create_default_context(cadata=ca.read_text("ascii")).get_ca_certs()) == 1

    ca.write_bytes(ca.read_bytes().replace(b"\n", b"\r\n"))  # As e-mail may deliver it.
    assert read_roster(ca, tmp_path / "север").name == "север"
    assert fingerprints(ca) == {name: credentials.fingerprint(key) for name, key in keys.items()}
    with pytest.raises(CrosswardError, match=r"ask for its ca\.crt again"):
        read_roster(ca, tmp_path / "late")
