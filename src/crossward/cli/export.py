"""`crossward export`."""


def export() -> None:
    raise NotImplementedError
