"""`crossward map`."""


def draw_map() -> None:
    raise NotImplementedError
