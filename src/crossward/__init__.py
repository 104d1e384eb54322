"""ICD-10 coding with evidence, and diagnosis assertion, for notes that stay in the hospital."""

import lazy_loader

from crossward.extras import explain_missing_extras

# The public names are listed in __init__.pyi. Each is imported on first use, so that `crossward --help` starts quickly.
_public, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name != "__version__":
        return _public(name)
    from importlib.metadata import version

    return version("crossward")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


explain_missing_extras()
