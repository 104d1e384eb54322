"""Downloading a release from a URL that the user gave. It is the only request made, and it says nothing of any note."""

from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote, urlsplit

from crossward.errors import CrosswardError
from crossward.progress import log

_TIMEOUT_SECONDS = 60
_FILE_SUFFIXES = (".zip", ".xml", ".txt", ".gz")


def download(url: str, folder: Path, max_bytes: int) -> Path:
    """Save what a URL holds in a folder, under the URL's own file name, and return the file's path."""
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    try:
        name = PurePosixPath(unquote(urlsplit(url).path).replace("\\", "/")).name[-100:] or "release"
        path = folder / (name if name.lower().endswith(_FILE_SUFFIXES) else f"{name}.zip")
        too_large = CrosswardError(f"{name} is too large: it has over {max_bytes >> 20} MiB, which no release does.")
        log.info("Downloading %s.", name)
        request = Request(quote(url, safe="%/:=&?~#+!$,;'@()*[]"), headers={"User-Agent": "crossward"})
        with urlopen(request, timeout=_TIMEOUT_SECONDS) as response, path.open("wb") as file:
            promised = int(response.headers.get("Content-Length", 0))
            while max(promised, file.tell()) <= max_bytes and (block := response.read(1 << 20)):
                file.write(block)
    except (OSError, HTTPException, ValueError) as error:
        raise CrosswardError(
            f"The release could not be downloaded: {getattr(error, 'reason', error)}.\n"
            "Check the address, or download the zip in a browser and give its path."
        ) from None
    if max(promised, path.stat().st_size) > max_bytes:
        raise too_large
    if path.stat().st_size < promised:
        raise CrosswardError(f"The download of {name} was cut short. Try again.")
    return path
