"""The scores of several methods on several sets, as papers print them."""

import os
import re
import statistics
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from srdata._base import checks
from srdata._base.wording import as_csv, printable
from srdata._images.saving import save_marked
from srdata._quality.scoring.crops import Crops, crop_figure
from srdata._quality.scoring.protocol import Protocol

BICUBIC, REFERENCE = "Bicubic", "HR"
_IN_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # at the start of a row, they would belong to its \\
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


class SetResults(NamedTuple):
    names: list[str]
    sequences: dict[str, list[int]]  # empty for stills
    scores: dict[tuple[str, str], list[float]]  # of each image, by method and metric
    crops: dict[str, Crops]  # by the image's name

    def by_name(self, method: str, metric: str) -> dict[str, float]:
        scores = self.scores[method, metric]
        groups = self.sequences or {name: [index] for index, name in enumerate(self.names)}
        return {name: statistics.fmean(scores[index] for index in group) for name, group in groups.items()}

    def mean(self, method: str, metric: str) -> float:
        if self.sequences:
            return statistics.fmean(self.by_name(method, metric).values())
        return statistics.fmean(self.scores[method, metric])


class ScoreTable:
    """`evaluate` returns this. `table[method, set, metric]` is a mean, and the first method is "Bicubic"."""

    def __init__(
        self, _protocol: Protocol, methods: list[str], metrics: Mapping[str, bool | None], sets: dict[str, SetResults]
    ) -> None:
        """`metrics` says for each whether higher is better, where that is known."""
        self._protocol = _protocol
        self._metrics = dict(metrics)
        self._sets = sets
        self.methods = tuple(methods)
        self.sets = tuple(sets)
        self.metrics = tuple(metrics)
        self.protocol = _protocol.name

    def __getitem__(self, key: tuple[str, str, str]) -> float:
        if not isinstance(key, tuple) or len(key) != 3:
            raise KeyError(f"{key!r} is no cell. Give all three of table[method, set, metric].")
        try:
            method, results, metric = self._checked(*key)
        except ValueError as error:
            raise KeyError(str(error)) from None
        return results.mean(method, metric)

    def __str__(self) -> str:
        return self.to_markdown()

    __repr__ = _repr_markdown_ = __str__

    def scores(self, method: str, set: str, metric: str) -> dict[str, float]:
        """Map each image's name to its score. For video, the names are those of the sequences."""
        method, results, metric = self._checked(method, set, metric)
        return results.by_name(method, metric)

    def to_markdown(self) -> str:
        """Return a row for each method, with the best of each column in bold, and a line that names the protocol."""
        titles = [f"{name} {metric.upper()}" for name in self.sets for metric in self.metrics]
        rows = [list(map(_in_markdown, ["Method", *titles]))]
        rows += [[_in_markdown(method), *self._cells(method, "**{}**")] for method in self.methods]
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
        padded = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
        return "".join(f"| {' | '.join(row)} |\n" for row in padded) + f"\nScored {self._protocol}.\n"

    def to_latex(self) -> str:
        """Return the table as a `tabular`, which needs the package booktabs."""
        count = len(self.metrics)
        heads = [rf"\multicolumn{{{count}}}{{c}}{{{_in_latex(name)}}}" for name in self.sets]
        titles = [_in_latex(metric.upper()) for metric in self.metrics] * len(self.sets)
        rows = [[_in_latex(method), *self._cells(method, r"\textbf{{{}}}")] for method in self.methods]
        lines = [
            f"% Scored {self._protocol}.",
            rf"\begin{{tabular}}{{l{'c' * len(titles)}}}",
            r"\toprule",
            _latex_row(["", *heads]),
            _latex_row(["Method", *titles]),
            r"\midrule",
            *map(_latex_row, rows),
            r"\bottomrule",
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"

    def to_csv(self) -> str:
        """Return a line for each method and set, with unrounded means."""
        rows = [
            [method, name, self._protocol.scale, self.protocol, *(self[method, name, each] for each in self.metrics)]
            for method in self.methods
            for name in self.sets
        ]
        return as_csv([["method", "set", "scale", "protocol", *self.metrics], *rows])

    def figure(self, path: str | os.PathLike[str], images: Iterable[str] | str | None = None) -> None:
        """Write a PNG of crops side by side, with each picture's scores. The box lies where bicubic errs most.

        By default it has the hardest picture of each set. `images` chooses others by name, such as "Set5/bird.png".
        """
        if Path(path).suffix.lower() != ".png":
            raise ValueError(f"path is {path}. The figure is a PNG, so give a name such as crops.png.")
        known = {f"{name}/{image}": (results, image) for name, results in self._sets.items() for image in results.crops}
        if images is None:
            images = [
                f"{name}/{max(results.crops.items(), key=lambda entry: entry[1].difficulty)[0]}"
                for name, results in self._sets.items()
            ]
        rows = []
        for title in [images] if isinstance(images, str) else images:
            results, image = known[checks.one_of("images", title, known)]
            at = results.names.index(image)
            captions = {
                method: " / ".join(_rounded(metric, results.scores[method, metric][at]) for metric in self.metrics)
                for method in self.methods
            }
            rows.append((title, results.crops[image], captions | {REFERENCE: " / ".join(self.metrics).upper()}))
        if not rows:
            raise ValueError("images is empty. Name at least one, or leave it out.")
        save_marked(crop_figure(rows), Path(path))

    def _checked(self, method: str, set: str, metric: str) -> tuple[str, SetResults, str]:
        if method not in self.methods and method == BICUBIC.lower():
            method = BICUBIC
        results = self._sets[checks.one_of("set", set, self.sets)]
        return checks.one_of("method", method, self.methods), results, checks.one_of("metric", metric, self.metrics)

    def _cells(self, method: str, bold: str) -> Iterable[str]:
        for name in self.sets:
            for metric, higher_is_better in self._metrics.items():
                text = _rounded(metric, self[method, name, metric])
                best = (max if higher_is_better else min)(self[each, name, metric] for each in self.methods)
                is_best = higher_is_better is not None and len(self.methods) > 1 and text == _rounded(metric, best)
                yield bold.format(text) if is_best else text


def _rounded(metric: str, value: float) -> str:
    return f"{value:.2f}" if metric == "psnr" else f"{value:.4f}"


def _in_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(text))


def _in_latex(text: str) -> str:
    return "".join(_IN_LATEX.get(character, character) for character in printable(text))


def _latex_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
