"""Who may open a review."""

from crossward.web.guard import Access, new_token
from crossward.web.listening import LOOPBACK


def review_access(port: int, token: str | None = None) -> Access:
    """Return the access rules of a review on a port of the loopback address. By default the token is a new one."""
    return Access(
        hosts=(f"{LOOPBACK}:{port}", f"localhost:{port}"),
        token=token or new_token(),
        without_token="Open the whole address that `crossward review` printed. It has a new token at every start.",
        open_paths=("/static/",),
        is_page=True,
    )


def address_of(access: Access) -> str:
    """Return the page's URL, including the token."""
    return f"http://{access.hosts[0]}/?token={access.token}"
