"""Choosing the torch device and the floating-point precision."""

from contextlib import AbstractContextManager
from typing import Any

import torch

from crossward.errors import CrosswardError


def pick_device(name: str | None = None) -> torch.device:
    """Return the named device, checking that it works. With no name, return a GPU if there is one, or the CPU."""
    if name in (None, "auto"):
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.ones(1, device=name).add(1).device if name != "meta" else torch.device("")
    except (RuntimeError, AssertionError, ImportError):
        raise CrosswardError(
            f"This machine has no device called {name}. Use cpu, cuda or mps, or leave --device out."
        ) from None


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device supports bfloat16 natively. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def fast_type(device: torch.device) -> torch.dtype:
    """Return bfloat16 if the device supports it natively, or else float32."""
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


def fast_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Return a context that autocasts to bfloat16 if the device supports it natively."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))
