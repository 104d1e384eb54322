"""`train` as one of several processes that torchrun or `accelerate launch` has started."""

import logging
import os
from dataclasses import replace

from crossward.models.checkpoint import Checkpoint
from crossward.models.settings import NO_ENCODER, Settings
from crossward.progress import log


def processes() -> int:
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1


def is_leader() -> bool:
    """Only the first process writes and reports."""
    return processes() == 1 or os.environ["RANK"] == "0"


def quieten_followers() -> None:
    if not is_leader():
        log.setLevel(logging.ERROR)


def own_share(settings: Settings, checkpoint: Checkpoint) -> tuple[Settings, Checkpoint]:
    """The settings and checkpoint for this process's share of the training."""
    if processes() > 1 and settings.encoder == NO_ENCODER:
        log.warning("With --encoder none there is no work to share: one process would be as quick.")
    elif processes() > 1:
        from crossward.encoding.distributed import join

        settings = replace(settings, device=join(settings.device, checkpoint.run))
        log.info("%d processes share each step of up to %s tokens.", processes(), f"{settings.batch_tokens:,}")
    return settings, checkpoint if is_leader() else Checkpoint()
