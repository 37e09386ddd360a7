"""YAML text as a tree of nodes, which keep their places in the file. YAML's own constructors are never used."""

import re
from typing import Any

import yaml

from srdata._base import checks
from srdata._pipeline.file.vocabulary import MAX_DEPTH, MAX_VALUES

_WORDS = {"true": True, "false": False, "yes": True, "no": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"[-+]?[0-9]{1,301}")
_FLOAT = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_INDENT_OR_TAB = re.compile(r"(^[ \t]+(?=[^\s#]))|\t", re.MULTILINE)
# What comes along with text that is copied from a word processor, a web page or Python.
_LOOKALIKES = {
    "\t": "a tab. Use spaces",
    "```": "a Markdown fence. Remove it",
    "\u200b": "an invisible space. Type it again",
    "(": "round brackets, which mean nothing in YAML. Use square ones",
    **dict.fromkeys("–—−", "a long dash. Use a plain hyphen"),
    **dict.fromkeys("‘’“”", "a curly quote. Use a straight one"),
}


def parse(text: str, name: str, tags: tuple[str, ...] = ()) -> yaml.Node | None:
    """The root of the document, or None if it has none. It may hold these of YAML's own `tags`."""
    text = text.replace("\xa0", " ")  # a no-break space, which no name or value can hold
    text = _INDENT_OR_TAB.sub(lambda found: found[1] or " ", text)  # YAML allows these tabs, and PyYAML does not
    try:
        composer = _Composer(text, tags)
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise ValueError(
            f"{name}, line {line}: the character {chr(error.character)!r} is not text. Remove it, or check the path."
        ) from None
    try:
        return composer.get_single_node()
    except _Refusal as refusal:
        mark, reason = refusal.args
        raise ValueError(f"{place(name, mark)}: {reason}") from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        problem = ", ".join(filter(None, (error.context, error.problem)))
        if mark and error.context_mark and error.context_mark.line != mark.line:
            problem = f"from line {error.context_mark.line + 1}: {problem}"
    except (ValueError, OverflowError) as error:  # PyYAML lets these through, as for the escape \UFFFFFFFF
        mark = composer.get_mark()
        problem = str(error)
    remedy = lookalike(mark) or "Check the indentation and the brackets."
    raise ValueError(f"{place(name, mark)}: this is not valid YAML ({problem:.200}). {remedy}")


def scalar(node: yaml.ScalarNode) -> Any:
    """A value much as YAML 1.2 reads it: `1e-3` is a number, `010` is ten, and `on` and `4:2:0` are text.

    Quotes change nothing, since no argument takes text that looks like a number or a flag.
    """
    text = node.value
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else _WORDS.get(text.lower(), text)


def place(name: str, mark: yaml.Mark) -> str:
    return f"{name}, line {mark.line + 1}, column {mark.column + 1}"


def lookalike(mark: Any) -> str:
    """A sentence about a character in the marked line that looks like YAML's own and is not, if there is one."""
    line = mark.buffer[mark.pointer - mark.column :].partition("\n")[0].partition("#")[0]
    return next((f"The line holds {what}." for character, what in _LOOKALIKES.items() if character in line), "")


class _Refusal(Exception):
    """Valid YAML that a pipeline file may not hold. Its arguments are a mark and the reason."""


class _Composer(yaml.BaseLoader):
    """Refuses tags, and a tree that is too deep or too large once its aliases are expanded."""

    def __init__(self, text: str, tags: tuple[str, ...]) -> None:
        super().__init__(text)
        self._tags = [f"tag:yaml.org,2002:{tag}" for tag in tags]
        self._depth = self._deepest = self._count = 0
        self._extents: dict[str, tuple[int, int]] = {}  # the levels and the values under each finished anchor

    def fetch_flow_collection_start(self, token: Any) -> None:
        # The scanner looks ahead through open brackets in quadratic time, before any node is made.
        self._check_limits(self.flow_level, self.get_mark())
        super().fetch_flow_collection_start(token)

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        if (tag := getattr(event, "tag", None)) and tag not in self._tags:
            tag = checks.brief(tag.replace("tag:yaml.org,2002:", "!!"))
            rule = (
                "nothing is evaluated, so the file may not hold"
                if self._tags
                else "a pipeline file holds no tags, such as"
            )
            raise _Refusal(event.start_mark, f"{rule} {tag}. Remove it.")
        is_alias = isinstance(event, yaml.AliasEvent)
        if is_alias and event.anchor not in self._extents:
            raise _Refusal(event.start_mark, f"*{event.anchor:.40} names nothing that ends above it. Define it first.")

        levels, values = self._extents[event.anchor] if is_alias else (1, 1)
        deepest_before, count_before = self._deepest, self._count
        self._deepest, self._count = self._depth + levels, self._count + values
        self._check_limits(self._deepest, event.start_mark)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor:
            self._extents[event.anchor] = self._deepest - self._depth, self._count - count_before
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _check_limits(self, depth: int, mark: yaml.Mark) -> None:
        if depth > MAX_DEPTH:
            raise _Refusal(mark, f"the file nests more than {MAX_DEPTH} levels deep. Flatten it.")
        if self._count > MAX_VALUES:
            raise _Refusal(mark, f"the file holds more than {MAX_VALUES:,} values, counting aliases. Use fewer.")
