"""How a decision or an exported diagnosis names the model behind it."""

import json
from pathlib import Path

from crossward.models.folder import MANIFEST

BUILT_IN = "the built-in rules"


def model_name(path: str | Path | None) -> str:
    """A folder's name and the start of its checksum, since a folder may be trained into again. Load the model first."""
    if path is None:
        return BUILT_IN
    folder = Path(path).resolve()
    return f"{folder.name}@{json.loads((folder / MANIFEST).read_bytes())['checksum'][:12]}"
