"""Transformer encoders: tokenizing, batching, word states, and the training loop that all neural models share.

Importing this package does not import torch. Most of its submodules do.
"""

import os

# huggingface_hub reads this when it is imported. A download should reveal nothing but the file requested.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Without this, loading a model that has only a .bin file asks a conversion service on another host to convert it.
os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "true"
