"""ICD-10 coding with evidence, and diagnosis assertion, for notes that stay in the hospital."""

from importlib.metadata import version

import lazy_loader

from crossward.extras import explain_missing_extras

__version__ = version("crossward")

# The public names are listed in __init__.pyi. Each is imported on first use, so that `crossward --help` starts quickly.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


explain_missing_extras()
