"""The options of a training file, in YAML or TOML. They are taken out as they are honoured, and the rest is told."""

import difflib
import logging
import sys
from typing import Any, NamedTuple

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from srdata._base import checks
from srdata._base.wording import printable
from srdata._pipeline.file import syntax

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_TAGS = ("float", "int", "bool", "null", "str", "python/tuple")  # they are read past, and nothing is constructed
# A dataset's keys that say where the files are and how they are batched, which is for a source and a loader.
_NOT_OF_THE_PIPELINE = frozenset(
    "name phase dataroot_gt dataroot_lq dataroot_flow meta_info meta_info_file io_backend filename_tmpl batch_size "
    "batch_size_per_gpu num_worker_per_gpu n_workers use_shuffle dataset_enlarge_ratio prefetch_mode prefetch_factor "
    "num_prefetch_queue pin_memory persistent_workers accum_iter accumulate queue_size augmentation aug_prob "
    "num_frame clip_size interval_list val_partition test_mode dataroot_GT dataroot_LQ".split()
)
_REMEDIES = {
    **dict.fromkeys(("mean", "std"), "give the loader value_range=, or normalise in the model"),
    "color": "convert the images, or the batch",
    "dataroot_lq_prob": "mix the ready-made pairs in with srdata.mix",
}

_log = logging.getLogger("srdata")


class Entry(NamedTuple):
    value: Any
    node: Node | None = None  # TOML's reader keeps no places


Section = dict[str, Entry]


class TrainingOptions:
    """`top` is the file's outermost section, and `train` that of its training data."""

    def __init__(self, text: str, name: str, is_toml: bool) -> None:
        self.name = name
        self._taken: dict[str, Entry | None] = {}  # every option that was looked for
        self._keys: dict[str, str] = {}  # by the names that the recipe has for them
        self._unhonoured: dict[str, list[str]] = {}  # the options, by their remedy
        root = Entry(_toml(text, name)) if is_toml else Entry(None, syntax.parse(text, name, _TAGS))
        self.top = self._section(root)
        self.datasets = self._section(self.top.pop("datasets", None))
        self.train = self._section(self.datasets.get("train")) | self._section(self.top.pop("degradations", None))

    def take(self, key: str, default: object, *sections: Section) -> Any:
        """The value in the first section that has it."""
        entries = [section.pop(key) for section in sections if key in section]
        self._taken[key] = entries[0] if entries else None
        value = entries[0].value if entries else None
        if entries and entries[-1].value != value:
            self.tell(_located(key, entries[-1]), "the release reads it from the other section")
        return default if value is None else value

    def flag(self, key: str, section: Section, default: bool = False) -> bool:
        value = self.take(key, default, section)
        return checks.flag(key, bool(value) if value in (0, 1) else value)

    def rename(self, key: str, new: str) -> None:
        """Blame `key` for faults of the option that has its value."""
        self._keys[new] = key

    def tell(self, option: str, remedy: str) -> None:
        self._unhonoured.setdefault(remedy, []).append(option[:100])

    def fault(self, problem: str) -> ValueError:
        """With the place of the option that the problem begins with."""
        option, _, rest = problem.partition(" ")
        key = self._keys.get(option, option)
        entry = self._taken.get(key)
        problem = f"{key} {rest}"
        if entry is None or entry.node is None:
            return ValueError(f"{self.name}: {problem}")
        mark = entry.node.start_mark
        return ValueError(f"{syntax.place(self.name, mark)}: {problem} {syntax.lookalike(mark)}".rstrip())

    def warn_of_the_rest(self) -> None:
        """Every trainer has keys of its own at the top, so there only those count that look like a degradation's."""
        for section in (self.top, self.train):
            for key, entry in section.items():
                if key in _NOT_OF_THE_PIPELINE or not entry.value:
                    continue
                close = difflib.get_close_matches(key[:100], self._taken, 1, 0.8)
                if key in _REMEDIES:
                    self.tell(key, _REMEDIES[key])
                elif close and not self._taken[close[0]]:
                    self.tell(key, f"did you mean {close[0]}?")
                elif section is self.train or key.rstrip("23").endswith(("_prob", "_probs", "_range")):
                    self.tell(key, "it has no effect here")
        if self._unhonoured:
            lines = [f"  {', '.join(keys)}: {remedy}" for remedy, keys in self._unhonoured.items()]
            _log.warning(
                "%s", "\n".join(map(printable, [f"The pipeline does not follow these in {self.name}:", *lines]))
            )

    def _section(self, entry: Entry | None) -> Section:
        """A mapping's entries, with those that `<<` merges into it."""
        if entry is None or not isinstance(entry.node, MappingNode):
            table = entry.value if entry and isinstance(entry.value, dict) else {}
            return {key: Entry(value) for key, value in table.items()}
        merged: Section = {}
        own: Section = {}
        for key, node in entry.node.value:
            if key.value == "<<":
                for other in reversed(node.value if isinstance(node, SequenceNode) else [node]):
                    merged |= self._section(Entry(None, other))
                continue
            word = key.value if isinstance(key, ScalarNode) else f"the key in line {key.start_mark.line + 1}"
            if word in own and own[word].value != _value(node):
                self.tell(_located(word, own[word]), "it is given again, and the last counts")
            own[word] = Entry(_value(node), node)
        return merged | own


def _toml(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is not valid TOML ({error!s:.200}). Check the quotes and the brackets.") from None


def _located(key: str, entry: Entry) -> str:
    return f"{key} in line {entry.node.start_mark.line + 1}" if entry.node else key


def _value(node: Node) -> Any:
    if isinstance(node, SequenceNode):
        return [_value(each) for each in node.value]
    if isinstance(node, MappingNode):
        return {str(_value(key)): _value(each) for key, each in node.value}
    assert isinstance(node, ScalarNode)
    return {"on": True, "off": False}.get(node.value.lower(), syntax.scalar(node))  # BasicSR reads YAML 1.1
