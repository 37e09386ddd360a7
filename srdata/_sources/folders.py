"""Finding the images and videos in a folder."""

import heapq
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from srdata._base.notices import Notice, NoticeCounts
from srdata._images.images import IMAGE_SUFFIXES
from srdata._images.video import VIDEO_SUFFIXES
from srdata._sources.faults import refuse

MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES
# Anything else might hold pictures, and so is not left out without a word.
_NO_PICTURES = frozenset(
    """.aae .bat .bib .caption .cff .cfg .cls .conf .crc .csv .db .desktop .dvc .htm .html .ini .ipynb .json .jsonl .lnk
    .lock .log .lst .m .md .md5 .prj .py .pyc .rst .sfv .sh .sha1 .sha256 .tfw .toml .tsv .txt .url .xml .xmp .yaml .yml
    .arrow .doc .docx .odt .pdf .rtf .srt .vtt .xls .xlsx
    authors changelog citation copying licence license makefile md5sums notice readme sha256sums""".split()
)
_MOST_POSTERS = 4  # beside each video
_HIDDEN = re.compile(r"(^|/)(\.(?!\./)|__MACOSX/)")
_NOT_READ = Notice(
    "srdata does not read, and so leaves out,",
    "If they hold pictures, open them alone, or convert them to PNG or TIFF. If not, give a pattern or a list file.",
    noun="file",
)
_VIDEOS = Notice("Beside images, a source of stills leaves out", "Open them with `open_clips`.", noun="video")
_WALKED = Notice(
    "Each folder is read once, which leaves out",
    "They lead to a folder that has been read, or that lies above. Remove them; `repeats` visits images more often.",
    noun="link",
)


def list_images(folder: str | os.PathLike[str], *, as_footage: bool = False) -> list[str]:
    """The sorted, relative, slash-separated names of the images in a folder and its subfolders; or else, of its videos.

    Hidden files and folders are ignored. Links are followed, but each folder is read once. A broken link with an
    image's name is listed, so that reading it fails by name. A folder that cannot be read raises OSError, and so does
    a broken link that may stand for one.
    """
    root = os.fspath(folder)
    real_root = os.path.realpath(folder)
    names = []
    videos = []
    broken = []
    left_out = NoticeCounts()
    walked = set()
    # Links wait until no folder is left, so that an image keeps its own name. Each goes with its real path.
    folders = [("", real_root)]
    links: list[tuple[str, str]] = []
    while folders or links:
        prefix, real = folders.pop() if folders else heapq.heappop(links)
        if real in walked or (prefix and real_root.startswith(real.rstrip(os.sep) + os.sep)):
            left_out.add(_WALKED, prefix[:-1])
            continue
        walked.add(real)
        with os.scandir(f"{root}/{prefix}") as entries:
            for entry in entries:
                name = entry.name
                if name[0] == ".":
                    continue
                suffix = name[name.rfind(".") :].lower()
                is_link = entry.is_symlink()
                # Unlike paths, an entry raises for a link to itself, so it is asked only about what is no link.
                if suffix in IMAGE_SUFFIXES and (_is_file_or_broken(entry.path) if is_link else entry.is_file()):
                    names.append(prefix + name)
                elif not is_link and entry.is_dir():
                    folders.append((f"{prefix}{name}/", real.rstrip(os.sep) + os.sep + name))
                elif is_link and Path(entry.path).is_dir():
                    heapq.heappush(links, (f"{prefix}{name}/", os.path.realpath(entry.path)))
                elif suffix in VIDEO_SUFFIXES:
                    videos.append(prefix + name)
                elif (suffix if "." in name else name.lower()) in _NO_PICTURES:
                    continue
                elif is_link and not Path(entry.path).exists():
                    broken.append(f"{prefix}{name}, which leads to {Path(entry.path).readlink()}")
                else:
                    left_out.add(_NOT_READ, prefix + name)
    refuse("Nothing lies behind these links. Mount or restore what they lead to, or remove them:", broken, root)
    return sorted(_images_or_videos(names, videos, left_out, root, as_footage))


def images_among(names: Iterable[str], where: object, *, as_footage: bool = False) -> list[str]:
    """Those files of an archive or a bucket that a folder would give."""
    images = []
    videos = []
    left_out = NoticeCounts()
    for name in visible(names):
        if (suffix := suffix_of(name)) in IMAGE_SUFFIXES:
            images.append(name)
        elif suffix in VIDEO_SUFFIXES:
            videos.append(name)
        elif (suffix or name.rpartition("/")[2].lower()) not in _NO_PICTURES:
            left_out.add(_NOT_READ, name)
    return _images_or_videos(images, videos, left_out, where, as_footage)


def _images_or_videos(
    images: list[str], videos: list[str], left_out: NoticeCounts, where: object, as_footage: bool
) -> list[str]:
    for name in videos if images and not as_footage else ():
        left_out.add(_VIDEOS, name)
    left_out.warn(where)
    return _footage(images, videos) if as_footage and videos else images or videos


def _footage(images: list[str], videos: list[str]) -> list[str]:
    """The videos, and the folders of frames. Posters are left out, and so is a video whose frames lie beside it."""
    images_in, videos_in = (Counter(name.rpartition("/")[0] for name in names) for names in (images, videos))
    stems = {stem_of(name).rpartition("/")[2] for name in videos}
    frames = [
        name
        for name in images
        if images_in[folder := name.rpartition("/")[0]] > 1 + _MOST_POSTERS * videos_in[folder]
        and stem_of(name).rpartition("/")[2] not in stems
    ]
    extracted = {name.rpartition("/")[0] for name in frames}
    return sorted(frames + [name for name in videos if stem_of(name) not in extracted])


def visible(names: Iterable[str]) -> list[str]:
    return [name for name in names if not _HIDDEN.search(name)]


def no_images(where: object, names: Iterable[str]) -> ValueError:
    """`names` are of the files that it does hold."""
    for name in names:
        if suffix_of(name) == ".arrow":
            return ValueError(f"{where} is a saved Hugging Face dataset. Give datasets.load_from_disk(...) of it.")
        if (suffix := suffix_of(name)) in (".tar", ".parquet", ".zip"):
            glob = re.sub(r"[0-9][^/]*$", f"*{suffix}", name) if suffix != ".zip" else name
            return ValueError(f"{where} holds no images, but {suffix} files. Name them, as in {f'{where}/{glob}'!r}.")
    return ValueError(f"{where} holds no images. Give a folder with files of: {' '.join(sorted(IMAGE_SUFFIXES))}")


def suffix_of(name: str) -> str:
    """A name's extension in lower case, with the dot. Path.suffix would take seconds over a million names."""
    dot = name.rfind(".")
    return name[dot:].lower() if dot > name.rfind("/") + 1 else ""


def stem_of(name: str) -> str:
    """A name without the extension of an image or a video."""
    suffix = suffix_of(name)
    return name[: -len(suffix)] if suffix in MEDIA_SUFFIXES else name


def _is_file_or_broken(link: str) -> bool:
    return os.path.isfile(link) or not os.path.exists(link)  # noqa: PTH110, PTH113 (a Path for each would be slow)
