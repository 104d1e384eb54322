"""How long a round with a quorum waits, on a clock that only sleeping moves."""

from types import SimpleNamespace

import pytest

from crossward.federation.deployment.flower import grid
from crossward.federation.deployment.flower.request_store import RequestState
from crossward.federation.protocol.messages import Payload

pytestmark = pytest.mark.filterwarnings("ignore:GitWildMatchPattern:DeprecationWarning")  # From Flower's bundling.


def test_a_site_that_missed_a_round_is_waited_for_in_full_only_once_it_is_back(monkeypatch):
    now, west = [0.0], [RequestState.UNFETCHED]
    monkeypatch.setattr(
        grid, "time", SimpleNamespace(monotonic=lambda: now[-1], sleep=lambda seconds: now.append(now[-1] + seconds))
    )
    link = SimpleNamespace(
        nodes={"east": 1, "west": 2},
        send=lambda request, names: {name: name for name in names},
        states=lambda ids: {name: west[-1] if name == "west" else RequestState.ANSWERED for name in ids},
        collect=Payload,
        cancel=lambda ids: None,
    )
    sites = grid.GridSites(link, timeout=600, on_waiting=lambda names: None)

    def seconds_waited():
        started = now[-1]
        assert [name for name, _ in sites.ask(Payload("train"), min_replies=1)] == ["east"]
        return now[-1] - started

    first, second = seconds_waited(), seconds_waited()
    west.append(RequestState.OPEN)
    assert (first, second, seconds_waited()) == pytest.approx((600, 10, 600), abs=1)
