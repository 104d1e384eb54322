"""`crossward serve`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from crossward.cli import options
from crossward.cli.mention_rows import load_classifier


def serve(
    *,
    model: options.Model = None,
    mention_model: Annotated[
        Path | None, Option(metavar="DIR", help="An assertion model for /mentions. Without one, the cues.")
    ] = None,
    terms: Annotated[
        list[str] | None, Option(metavar="NAME|FILE", help="What /mentions looks for, as for `mentions`.")
    ] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but a loopback address needs TLS.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="With 0, any free one.")] = 8750,
    token_file: Annotated[
        Path | None, Option(metavar="FILE", help="It holds the token. Otherwise CROSSWARD_TOKEN does, or one is made.")
    ] = None,
    certificate: Annotated[Path | None, Option(metavar="FILE", help="The TLS certificate, as PEM.")] = None,
    key: Annotated[Path | None, Option(metavar="FILE", help="Its private key.")] = None,
    max_waiting: Annotated[
        int, Option(min=1, metavar="N", help="The most requests in progress or waiting. Another gets 429.")
    ] = 32,
    code_system: options.CodeSystemFile = None,
    icd_version: options.IcdVersion = None,
    cues: options.CueSources = None,
    device: options.Device = None,
) -> None:
    """Give other systems code, mentions, audit and lookup as JSON over HTTP. Ctrl+C stops."""
    from crossward.serving import run

    run.serve(
        options.load_coder(model, device, code_system, icd_version, cues),
        mention_model=load_classifier(mention_model, device, None if mention_model else cues),
        terms=terms or (),
        host=host,
        port=port,
        token_file=token_file,
        certificate=certificate,
        key=key,
        max_waiting=max_waiting,
    )
