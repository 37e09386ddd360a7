"""Write api.md and commands.md from the docstrings of everything public: `python -m docs.api`."""

import importlib
import inspect
import os
import re
from pathlib import Path

import typer

from srdata._cli import build_app

MODULES = ("", ".transforms", ".recipes", ".metrics", ".torch", ".tf", ".tf.layers", ".albumentations")
HEAD = """\
# API reference

These names, and the objects that they return, are the whole public interface. A release that changes one gives
the upgrade step in its changelog. Any module or attribute whose name begins with an underscore may change freely.
[The commands](commands.md) have a page of their own.
"""
COMMANDS_HEAD = """\
The exit status is 1 if a command found faults in the data, and 2 if it could not do its work. Each command also takes
its [shared options](#shared-options)."""


def signature(function):
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    if parameters and parameters[0].name.startswith("_"):
        return ""  # users do not make these themselves
    shown = [each for each in parameters if each.name != "p"] + [each for each in parameters if each.name == "p"]
    return (
        str(inspect.Signature(shown))
        .replace("<class 'numpy.uint8'>", "np.uint8")
        .replace("3.141592653589793", "π")
        .replace("1.0471975511965976", "π/3")
    )


def prose(thing):
    text = inspect.cleandoc(thing.__doc__ or "").split("\n\n>>>")[0]
    head, *sections = re.sub(r"\nRaises:\n +(\w+):", r"\nArgs:\n    raises \1:", text).split("\nArgs:\n")
    entries = (entry for section in sections for entry in section.replace("\n        ", " ").split("\n"))
    lines = [f"- `{entry.strip().replace(':', '`:', 1)}" if entry.startswith("    ") else entry for entry in entries]
    return "\n".join([head, *lines]).strip()


def members(kind):
    """The documented methods and properties that srdata gives a class."""
    for name in sorted(dir(kind), key=lambda name: name != "__call__"):
        member = inspect.getattr_static(kind, name)
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        is_ours = inspect.isfunction(function) and function.__module__.startswith("srdata") and function.__doc__
        if (
            is_ours
            and (name == "__call__" or not name.startswith("_"))
            and (name != "draw" or kind.__name__ == "Transform")
        ):
            call = "" if isinstance(member, property) else signature(getattr(kind, name))
            yield f"- `{'' if name == '__call__' else '.' + name}{call}`: {' '.join(prose(function).split())}"


def entry(name, thing):
    if inspect.isclass(thing) and (issubclass(thing, Exception) or name in ("Rng", "Transform")):
        call = ""
    else:
        call = signature(thing)
    parts = [f"### {name}", f"`{name}{call}`" if call else "", prose(thing)]
    return "\n\n".join(filter(None, [*parts, "\n".join(members(thing)) if inspect.isclass(thing) else ""])) + "\n"


def api():
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    parts = [HEAD]
    for suffix in MODULES:
        module = importlib.import_module("srdata" + suffix)
        parts.append(f"## {module.__name__}\n" + (f"\n{prose(module)}\n" if suffix else ""))
        things = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
        parts += [entry(name, thing) for name, thing in things.items() if callable(thing)]
    return "\n".join(parts)


def commands():
    """An option that several commands share is given once."""
    found = typer.main.get_command(build_app()).commands
    rows = {name: [row(each) for each in command.params] for name, command in found.items()}
    users = {line: [name for name in rows if line in rows[name]] for own in rows.values() for line in own}
    shared = {line: names for line, names in users.items() if len(names) > 1 and line.startswith("| `--")}
    parts = ["# Commands", COMMANDS_HEAD]
    for name, command in found.items():
        own = "\n".join(line for line in rows[name] if line not in shared)
        parts += [f"## srdata {name}", command.help, f"| Argument | Default | Meaning |\n|---|---|---|\n{own}"]
    lines = "\n".join(f"{line} {', '.join(names)} |" for line, names in shared.items())
    parts += ["## Shared options", f"| Option | Default | Meaning | Commands |\n|---|---|---|---|\n{lines}"]
    return "\n\n".join(parts) + "\n"


def row(parameter):
    names = [name if name.startswith("-") else name.upper() for name in parameter.opts + parameter.secondary_opts]
    default = "" if parameter.default in (None, False) or parameter.default is True else f"`{parameter.default}`"
    meaning = parameter.help.replace("|", "&#124;")
    return f"| `{'`, `'.join(names)}` | {default} | {meaning} |"


PAGES = {Path(__file__).with_name(f"{write.__name__}.md"): write for write in (api, commands)}

if __name__ == "__main__":
    for page, write in PAGES.items():
        page.write_text(write(), "utf-8")
