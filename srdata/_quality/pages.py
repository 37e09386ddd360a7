"""What the HTML pages of `check`, `align` and `curate` share. None has a script, or anything to fetch."""

import base64
import html
import re
from pathlib import Path

import numpy as np

from srdata._base.ownership import check_replaceable
from srdata._base.wording import printable
from srdata._images.images import encode_image

_START = re.compile(rb'<!doctype html>\n<html lang="en">\n(<meta .*>\n)+')  # of a page, up to its title
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>COMMAND</title>
<style>
:root { color-scheme: light dark; --good: #2a9150; --bad: #d6403a; --warn: #c08a12; --faint: #8883; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem;
       overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; margin-bottom: 0; color: var(--tone); }
h2 { font-size: 1.15rem; margin: 2rem 0 .25rem; }
p, ul { margin: .25rem 0; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .15rem 1rem; }
dt, figcaption, .note { opacity: .75; }
dd, figure { margin: 0; }
.good { --tone: var(--good); } .bad { --tone: var(--bad); } .warn { --tone: var(--warn); }
article { border-left: 4px solid var(--tone); padding: .25rem 1rem; margin: 1rem 0; }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(16rem, 1fr)); gap: 1.25rem;
           margin-top: .75rem; }
figcaption { font-size: .85rem; }
img, svg { width: 100%; display: block; }
svg { font-size: 11px; fill: currentColor; }
svg path { stroke: var(--faint); fill: none; }
svg rect { fill: var(--good); opacity: .2; }
circle { fill: var(--tone); opacity: .7; }
</style>"""


def head(command: str) -> str:
    return _HEAD.replace("COMMAND", command)


def check_own_page(path: Path, command: str) -> None:
    """Refuse to replace any file but an earlier page of this command."""

    def is_own(path: Path) -> bool:
        with path.open("rb") as file:
            return _START.fullmatch(file.read(1024).partition(f"<title>{command}</title>".encode())[0]) is not None

    check_replaceable(path, f"a page of `{command}`", is_own)


def as_html(text: str) -> str:
    return html.escape(printable(text))


def as_address(picture: np.ndarray) -> str:
    return "data:image/png;base64," + base64.b64encode(encode_image(picture, ".png")).decode()
