"""The model name that is recorded with a review decision or an exported diagnosis."""

import json
from pathlib import Path

from crossward.models.folder import MANIFEST

BUILT_IN = "the built-in rules"


def model_name(path: str | Path | None) -> str:
    """Return `folder@checksum` for a model folder, or the built-in rules' name for None.

    The checksum tells apart models trained into the same folder. The folder is not validated, so load the model first.
    """
    if path is None:
        return BUILT_IN
    folder = Path(path).resolve()
    return f"{folder.name}@{json.loads((folder / MANIFEST).read_bytes())['checksum'][:12]}"
