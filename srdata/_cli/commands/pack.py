"""`srdata pack`."""

from pathlib import Path
from typing import Annotated

import typer

from srdata._cli.options import Mode, Pages


def pack(
    src: Annotated[Path, typer.Argument(help="A folder, list file, LMDB or generated dataset.")],
    out: Annotated[Path, typer.Argument(help="The file to write, such as photos.pack.")],
    lr: Annotated[Path | None, typer.Option(help="LR images, to be paired with those of SRC by name.")] = None,
    mode: Mode = None,
    pages: Pages = None,
) -> None:
    """Store images or pairs as raw pixels, so that training reads only the patch that it needs."""
    from srdata._base.wording import counted, format_bytes
    from srdata._cli.progress import progress_bar
    from srdata._sources.make_pack import check_target, pack_source, prepare_pack
    from srdata._sources.open import open_source

    check_target(out)
    source = open_source(src, lr, mode, pages=pages)
    size = format_bytes(prepare_pack(source, out))
    print(f"Packing {counted(len(source), 'pair' if source.headers(0)[1] else 'image')} into {size}.", flush=True)
    with progress_bar("Packing") as report:
        pack_source(source, out, report)
    print(f"Wrote {out} ({size}).")
