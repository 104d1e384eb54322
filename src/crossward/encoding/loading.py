"""Loading the encoder that the settings name. Torch is imported only if they name one."""

from typing import TYPE_CHECKING, Any

from crossward.models.settings import NO_ENCODER, Settings, Task

if TYPE_CHECKING:
    from crossward.encoding.encoder import Encoder


def load_encoder(settings: Settings, task: Task) -> "Encoder | None":
    """Return the encoder that the settings name, or the task's default one. With `encoder="none"`, return None."""
    if settings.encoder == NO_ENCODER:
        return None
    from crossward.encoding.encoder import Encoder

    return Encoder.load(str(settings.with_encoder_for(task).encoder), settings.device)


def encoder_facts(encoder: "Encoder | None", fine_tuned: bool) -> dict[str, Any]:
    """Return the manifest's entries for an encoder. Call it before fine-tuning, which changes the fingerprint."""
    if encoder is None:
        return {"encoder": NO_ENCODER}
    return {"encoder": encoder.name, "encoder_fingerprint": encoder.fingerprint(), "fine_tuned": fine_tuned}
