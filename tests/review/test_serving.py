import re
import socket

import pytest

from crossward import CrosswardError
from crossward.review.storage.store import Store
from crossward.review.web.serving import serve_review

MENTIONS = [{"text": "No gout.", "disease": "gout"}]


def test_python_gets_the_address_and_an_interruption_leaves_one_file(db):
    addresses = []

    def interrupt(address):
        addresses.append(address)
        raise KeyboardInterrupt

    serve_review(MENTIONS, db, reviewer="coder-1", on_ready=interrupt)
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{43}", addresses[0])
    assert list(db.parent.iterdir()) == [db]
    store = Store(db)
    store.close()
    assert store.task == "assertion"


def test_a_port_that_is_taken_is_named_before_anything_is_written(db):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(CrosswardError, match="Choose another"):
        serve_review(MENTIONS, db, port=taken.getsockname()[1])
    assert not db.exists()
