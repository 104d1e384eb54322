"""What a model's manifest says of its encoder."""

from typing import TYPE_CHECKING, Any

from crossward.models.settings import NO_ENCODER

if TYPE_CHECKING:
    from crossward.encoding.encoder import Encoder


def encoder_facts(encoder: "Encoder | None", fine_tuned: bool) -> dict[str, Any]:
    """Call it before the encoder is tuned."""
    if encoder is None:
        return {"encoder": NO_ENCODER}
    return {"encoder": encoder.name, "encoder_fingerprint": encoder.fingerprint(), "fine_tuned": fine_tuned}
