"""`crossward distance`."""


def distance() -> None:
    raise NotImplementedError
