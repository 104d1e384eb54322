"""`crossward forecast`."""


def forecast() -> None:
    raise NotImplementedError
