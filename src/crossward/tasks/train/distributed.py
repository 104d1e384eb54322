"""`train` as one of several processes that torchrun or `accelerate launch` has started."""

import logging
import os
from dataclasses import replace

from crossward.models.checkpoint import Checkpoint
from crossward.models.settings import NO_ENCODER, Settings
from crossward.progress import log


def processes() -> int:
    """Return how many processes the launcher started, or 1 without a launcher."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1


def is_leader() -> bool:
    """Return whether this is the process of rank zero, which alone writes files and reports progress."""
    return processes() == 1 or os.environ["RANK"] == "0"


def quieten_followers() -> None:
    """Make every process except rank zero log errors only."""
    if not is_leader():
        log.setLevel(logging.ERROR)


def for_this_process(settings: Settings, checkpoint: Checkpoint) -> tuple[Settings, Checkpoint]:
    """Join the process group, if there is one, and return this process's settings and checkpoint.

    The settings name this process's device. Only rank zero gets a checkpoint that is saved.
    """
    if processes() > 1 and settings.encoder == NO_ENCODER:
        log.warning("With --encoder none there is no work to share: one process would be as quick.")
    elif processes() > 1:
        from crossward.encoding.distributed import join

        settings = replace(settings, device=join(settings.device, checkpoint.run))
        log.info("%d processes share each step of up to %s tokens.", processes(), f"{settings.batch_tokens:,}")
    return settings, checkpoint if is_leader() else Checkpoint()
