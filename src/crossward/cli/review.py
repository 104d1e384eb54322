"""`crossward review`."""


def review() -> None:
    raise NotImplementedError
