"""What a run did, or would do."""

from dataclasses import dataclass, field

from srdata._base.notices import NoticeCounts
from srdata._base.wording import counted, format_bytes, printable
from srdata._generate.settings import Settings
from srdata._sources.manifest import MANIFEST, SourceRecord

_COUNTS = "sources", "pairs", "size", "reused", "skipped", "padded", "flat_tiles", "_other_format", "_with_alpha"


@dataclass
class GenerationReport:
    """`generate` returns these counts of its run, or of its shard. Print it to read them."""

    sources: int = 0
    pairs: int = 0  # an HR image with its LR at every scale counts once, and so does a frame of a clip
    size: int = 0  # of their images, in bytes
    reused: int = 0  # sources whose pairs an earlier run had made
    skipped: int = 0  # sources that were too small
    padded: int = 0  # sources
    flat_tiles: int = 0  # left out
    finished: bool = False  # whether the whole dataset is ready to read
    replaced: set[str] = field(default_factory=set)  # the files of the dataset that were damaged
    unreadable: set[str] = field(default_factory=set)  # the sources that could not be read
    _left_in_place: set[str] = field(default_factory=set, repr=False)
    _other_format: int = field(default=0, repr=False)
    _with_alpha: int = field(default=0, repr=False)
    _notices: NoticeCounts = field(default_factory=NoticeCounts, repr=False, compare=False)
    _errors: dict[str, str] = field(default_factory=dict, repr=False)  # by the name of the source
    _notes: list[str] = field(default_factory=list, repr=False)
    _noun: str = field(default="image", repr=False)
    _is_estimate: bool = field(default=False, repr=False)

    def __iadd__(self, other: "GenerationReport") -> "GenerationReport":
        for name in _COUNTS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.replaced |= other.replaced
        self.unreadable |= other.unreadable
        self._errors |= other._errors
        self._notices.update(other._notices)
        return self

    def __str__(self) -> str:
        used = self.sources - self.skipped - len(self._errors)
        made = f"{counted(self.pairs, 'pair')} from {counted(used, self._noun)}"
        size = format_bytes(self.size)
        details = [
            ("Already made, and verified", self.reused, self._noun),
            (f"Too small, so left out (marked in {MANIFEST})", self.skipped, self._noun),
            ("Unreadable, so left out", len(self.unreadable), self._noun),
            ("Too small, so padded by reflection", self.padded, self._noun),
            ("Flat, so left out", self.flat_tiles, "tile"),
            ("With alpha, which was premultiplied and got no noise, tone or codec", self._with_alpha, "pair"),
            ("Written in another format, to keep their channels, depth and tags", self._other_format, "pair"),
        ]
        head = f"Would make {made}, about {size}." if self._is_estimate else f"{made}, {size}."
        counts = [f"{what}: {counted(count, noun)}." for what, count, noun in details if count]
        files = [
            *_listing("Replaced, for being damaged or edited", self.replaced),
            *_listing("No longer in the dataset, but left in place for being edited", self._left_in_place),
        ]
        return "\n".join([head, *counts, *files, *self._notes])


def _listing(title: str, names: set[str]) -> list[str]:
    return [f"{title}:", *(f"  {printable(name)}" for name in sorted(names))] if names else []


def report_of(record: SourceRecord, settings: Settings, *, reused: bool = False) -> GenerationReport:
    return GenerationReport(
        sources=1,
        pairs=len(record.pairs),
        size=sum(image.size for image in record.images()),
        reused=int(reused),
        skipped=int(record.skipped),
        padded=int(record.padded),
        flat_tiles=record.flat_tiles,
        _other_format=sum(pair.suffix != settings.output.suffixes[0] for pair in record.pairs),
        _with_alpha=sum(bool(pair.bands and pair.bands.alpha) for pair in record.pairs),
        _errors={record.source: record.error} if record.error else {},
    )
