"""`srdata pack`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from srdata._cli.options import SOURCE, Lr, Mode, Unreadable, opens_images_and_columns


@opens_images_and_columns
def pack(
    src: Annotated[str, typer.Argument(help=SOURCE)],
    out: Annotated[Path, typer.Argument(help="Write to this file, such as photos.pack.")],
    lr: Lr = None,
    mode: Mode = None,
    unreadable: Unreadable = "error",
    **source_options: Any,
) -> None:
    """Store images or pairs as raw pixels, so that training reads only the patch that it needs."""
    from srdata._base.progress import progress_bar
    from srdata._base.wording import counted, format_bytes
    from srdata._sources.make_pack import check_target, pack_source, prepare_pack
    from srdata._sources.open import open_source
    from srdata._sources.skipping import with_headers
    from srdata._sources.source import paths_of

    check_target(out)
    source = open_source(src, lr, mode, unreadable=unreadable, **source_options)
    check_target(out, paths_of(source))
    if unreadable == "skip":
        source = source[with_headers(source)]
    size = format_bytes(prepare_pack(source, out))
    print(f"Packing {counted(len(source), 'pair' if source.headers(0)[1] else 'image')} into {size}.", flush=True)
    with progress_bar("Packing") as report:
        pack_source(source, out, report, unreadable)
    print(f"Wrote {out} ({format_bytes(out.stat().st_size)}).")
