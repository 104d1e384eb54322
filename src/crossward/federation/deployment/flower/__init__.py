"""Parcels carried by Flower. No other package imports flwr, and this one leans on the internals of its pinned version.

Flower reads its settings from the environment as it is imported, so they are fixed here, for the children too.
"""

import os

for _name in [name for name in os.environ if name.startswith("FLWR_") and name != "FLWR_HOME"]:
    del os.environ[_name]

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"
os.environ["FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION"] = "1"

_direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
if _direct != "*":
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = ",".join(filter(None, [_direct, "127.0.0.1", "localhost", "::1"]))
