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
    import srdata
    from srdata._base.progress import progress_bar
    from srdata._base.wording import counted, format_bytes

    with progress_bar("Packing") as progress:
        packed = srdata.pack(src, out, lr=lr, mode=mode, unreadable=unreadable, progress=progress, **source_options)
    items = counted(len(packed), "pair" if packed.headers(0)[1] else "image")
    print(f"Packed {items} into {format_bytes(out.stat().st_size)}, as {out}.")
