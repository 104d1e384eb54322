"""Encoders, windows, batching, embeddings and the one gradient loop. Torch is imported by submodules only."""

import os

# The hub's client reads this as it is imported. A download should tell it no more than which file is wanted.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
