"""A real browser, and review servers on loopback. They run in this process, so that they share one loaded coder."""

import json
import shutil
import socket
import sqlite3
import threading
from contextlib import ExitStack, closing

import pytest
import uvicorn
from axe_playwright_python.sync_playwright import Axe
from fastapi.concurrency import run_in_threadpool
from playwright.sync_api import expect, sync_playwright

from crossward import Coder
from crossward.review.session import open_session
from crossward.review.web.app import create_app
from crossward.review.web.auth import address_of, review_access
from crossward.search.code_search import CodeSearch

PATIENCE_MS = 120_000


class Tab:
    """A Playwright page, with what a coder does in it."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    def type(self, keys):
        """Press keys as fast as they can be typed."""
        for key in keys.split():
            self.page.keyboard.press(key)

    def press(self, keys=""):
        """Press keys, and wait until the page has done them all."""
        self.type(keys)
        self.page.wait_for_function("() => document.body.ariaBusy === 'false'", polling=20)

    def answer(self, words):
        self.page.keyboard.type(words)
        self.press("Enter")

    def choose(self, words="", keys="Enter"):
        self.page.keyboard.type(words)
        self.type(keys)
        expect(self.page.locator("#picker")).to_be_hidden()
        self.press()

    def codes(self, kind=""):
        return self.page.locator(f".code{kind}").evaluate_all("rows => rows.map(row => row.dataset.code)")

    def select(self, code):
        codes = self.codes()
        steps = codes.index(code) - codes.index(*self.codes('[aria-current="true"]'))
        self.press("k " * -steps + "j " * steps)

    def serious_faults(self):
        """Return what axe-core finds, in the light and in the dark scheme."""
        found = []
        for scheme in ("dark", "light"):
            self.page.emulate_media(color_scheme=scheme)
            found += Axe().run(self.page).response["violations"]
        serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
        return [(fault["id"], node["html"]) for fault in serious for node in fault["nodes"]]


class Review:
    """A running review. Each request first calls `before` with its method and path, which may delay it."""

    def __init__(self, session, db):
        self.session, self.db, self.before = session, db, lambda method, path: None
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        access = review_access(listener.getsockname()[1])
        app, self.address = create_app(session, access), address_of(access)
        app.middleware("http")(self._delayed)
        self._held = threading.Event()
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]])
        self._thread.start()

    async def _delayed(self, request, call_next):
        await run_in_threadpool(self.before, request.method, request.url.path)
        return await call_next(request)

    def hold(self, method, path):
        """Keep such requests waiting until `release`."""
        self._held.clear()
        self.before = lambda *asked: asked[0] == method and asked[1].startswith(path) and self._held.wait(60)

    def release(self):
        self._held.set()

    def stop(self):
        self.release()
        self._server.should_exit = True
        self._thread.join()

    def decisions(self):
        """Return the id of the item and the action of every stored decision, oldest first."""
        with closing(sqlite3.connect(self.db)) as database:
            rows = database.execute(
                "SELECT id, action FROM decisions JOIN items ON item = number ORDER BY decisions.rowid"
            )
            return [(name, json.loads(action)) for name, action in rows]


@pytest.fixture(scope="session")
def coder():
    coder = Coder.load()
    coder.code("Gout.")  # The first note builds the index of names, which no page should have to wait for.
    return coder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("There is no chromium on PATH to test the pages in.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet, timeout=PATIENCE_MS)


@pytest.fixture
def open_tab(browser):
    """Open a review's address or a report's file. No tab may raise an error, or ask anything of another server."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 720}), []
    context.set_default_timeout(PATIENCE_MS)

    def open_tab(address, script=""):
        tab, origin = Tab(context.new_page()), address.partition("?")[0]
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
        tab.add_init_script(script or ";")
        tab.goto(address)
        if address.startswith("http"):
            tab.press()
        return tab

    yield open_tab
    context.close()
    assert faults == []


@pytest.fixture
def start(coder, tmp_path, monkeypatch):
    """Start a review of a table, after stopping any earlier one. All of a test's reviews use one database."""
    monkeypatch.setattr(CodeSearch, "prepare", lambda self: None)  # Most tests never search.
    with ExitStack() as running:

        def start(table, model=coder, **options):
            running.close()
            db = tmp_path / "review.db"
            session = running.enter_context(
                open_session(table, db, model, "first", **{"reviewer": "coder-1"} | options)
            )
            assert session.importer.done.wait(120)
            review = Review(session, db)
            running.callback(review.stop)
            return review

        yield start
