"""The transport that carries payloads over Flower. No other package imports flwr.

Flower's SuperLink is the server that relays messages, and a SuperNode is its client at a site. Each runs in a child
process. `coordinator` and `site` are the entry points. This package uses internals of the pinned version of Flower.

Flower reads its settings from the environment when it is imported, so they are set here. Child processes inherit them.
"""

import os

for _name in [name for name in os.environ if name.startswith("FLWR_") and name != "FLWR_HOME"]:
    del os.environ[_name]

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"
os.environ["FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION"] = "1"

_no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
if _no_proxy != "*":
    _hosts = filter(None, [_no_proxy, "127.0.0.1", "localhost", "::1"])
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = ",".join(_hosts)
