"""The encoder that settings ask for, if any, and what a manifest says of it. Torch loads only if there is one."""

from typing import TYPE_CHECKING, Any

from crossward.models.settings import NO_ENCODER, Settings, Task

if TYPE_CHECKING:
    from crossward.encoding.encoder import Encoder


def load_encoder(settings: Settings, task: Task) -> "Encoder | None":
    if settings.encoder == NO_ENCODER:
        return None
    from crossward.encoding.encoder import Encoder

    return Encoder.load(str(settings.with_encoder_for(task).encoder), settings.device)


def encoder_facts(encoder: "Encoder | None", fine_tuned: bool) -> dict[str, Any]:
    """Call it before the encoder is tuned."""
    if encoder is None:
        return {"encoder": NO_ENCODER}
    return {"encoder": encoder.name, "encoder_fingerprint": encoder.fingerprint(), "fine_tuned": fine_tuned}
