"""Where the arithmetic runs, and in what precision."""

from contextlib import AbstractContextManager
from typing import Any

import torch

from crossward.errors import CrosswardError


def pick_device(name: str | None = None) -> torch.device:
    """The device named, or else a GPU if there is one."""
    if name in (None, "auto"):
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.ones(1, device=name).add(1).device if name != "meta" else torch.device("")
    except (RuntimeError, AssertionError, ImportError):
        raise CrosswardError(
            f"This machine has no device called {name}. Use cpu, cuda or mps, or leave --device out."
        ) from None


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bfloat16 itself. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def fast_type(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


def fast_precision(device: torch.device) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))
