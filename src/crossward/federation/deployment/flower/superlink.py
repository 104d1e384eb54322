"""The coordinator's child process: Flower's SuperLink, with its keys registered and its run started.

It listens on two sockets that the coordinator opened: the published one for the sites, and one on loopback for the
coordinator's Grid. The Control API, which has no authentication, is served on neither.
"""

import asyncio
import json
import secrets
import socket
import sys
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import uvicorn
from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID
from flwr.proto.control_pb2 import RegisterNodeRequest, StartRunRequest
from flwr.proto.fab_pb2 import Fab
from flwr.supercore.auth.typing import AccountInfo
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.superlink.cli.flower_superlink import SuperLinkLifespan, _parse_superlink_lifespan_config
from flwr.superlink.main import create_app
from flwr.superlink.routers.control import middlewares as control
from flwr.superlink.servicer.control import control_handlers
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.loops.auto import auto_loop_factory

from crossward.federation.deployment.credentials import CA, CERTIFICATE, KEY, parse_site_key
from crossward.federation.deployment.flower.gateway import Gateway, buffered
from crossward.federation.deployment.flower.request_store import RequestStore


@dataclass(frozen=True, slots=True)
class LoopbackApi:
    """The ASGI app on the loopback port, which only the coordinator calls.

    It serves Flower's Runtime API, which checks its own tokens, and the request store, which requires the secret.
    """

    superlink: ASGIApp
    requests: RequestStore
    nodes: dict[str, int]
    secret: bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if scope["path"].startswith("/v1/runtime/"):
            await self.superlink(scope, await buffered(request), send)
        else:
            await (await self._respond(request))(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        if not secrets.compare_digest(request.headers.get("authorization", "").encode(), self.secret):
            return Response(status_code=HTTPStatus.NOT_FOUND)
        match request.url.path:
            case "/nodes":
                return JSONResponse(self.nodes)
            case "/states":
                return JSONResponse([self.requests.request_state(request_id) for request_id in await request.json()])
            case "/cancel":
                for request_id in await request.json():
                    self.requests.cancel(request_id)
                return JSONResponse(None)
        return Response(status_code=HTTPStatus.NOT_FOUND)


async def run(config_file: Path, published: int, loopback: int) -> None:
    """Serve until the process is killed.

    Args:
        config_file: The JSON file that the coordinator wrote, in the folder of the loopback port's certificates.
        published: The file descriptor of the socket that the sites connect to.
        loopback: The file descriptor of the socket that the coordinator connects to.
    """
    settings = json.loads(config_file.read_text())
    folder, secret = Path(settings["folder"]), Path(settings["secret"])
    sys.argv[1:] = [
        "--enable-supernode-auth",
        "--isolation=process",
        f"--superexec-auth-secret-file={secret}",
        f"--ssl-ca-certfile={folder / CA}",
        f"--ssl-certfile={folder / CERTIFICATE}",
        f"--ssl-keyfile={folder / KEY}",
    ]
    app = create_app(_parse_superlink_lifespan_config(), SuperLinkLifespan)
    # Each layer costs time on every chunk, and these serve only the Control API.
    app.user_middleware = [layer for layer in app.user_middleware if layer.cls.__module__ != control.__name__]
    state = app.state.linkstate_factory.state()
    requests, account = RequestStore(state), AccountInfo(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME)

    nodes = {}
    for name, line in settings["keys"].items():
        registration = RegisterNodeRequest(public_key=public_key_to_bytes(parse_site_key(line, name)))
        nodes[name] = control_handlers.register_node(registration, account, state).node_id
        requests.admit(nodes[name])
    bundle = Fab(content=bytes.fromhex(settings["bundle"]))
    control_handlers.start_run(StartRunRequest(fab=bundle), account, state, None)

    await asyncio.gather(
        _serve(Gateway(app, requests), published, folder),
        _serve(LoopbackApi(app, requests, nodes, secret.read_bytes()), loopback, config_file.parent),
    )


async def _serve(app: ASGIApp, descriptor: int, certificates: Path) -> None:
    config = uvicorn.Config(
        app,
        ssl_certfile=certificates / CERTIFICATE,
        ssl_keyfile=certificates / KEY,
        lifespan="off",
        ws="none",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=60,
    )
    await uvicorn.Server(config).serve([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    with asyncio.Runner(loop_factory=auto_loop_factory()) as runner:
        runner.run(run(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))
