"""Write api.md from the signatures and docstrings of everything public: `python -m docs.api`."""

import importlib
import inspect
import os
import re
from pathlib import Path

PAGE = Path(__file__).with_suffix(".md")
MODULES = ("", ".transforms", ".recipes", ".metrics", ".torch", ".tf", ".tf.layers", ".albumentations")
HEAD = """\
# API reference

These names, and the objects that they return, are the whole public interface. They keep working in every later
release. Any module or attribute whose name begins with an underscore may change. `srdata COMMAND --help` describes the
command line.
"""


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


def text():
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    parts = [HEAD]
    for suffix in MODULES:
        module = importlib.import_module("srdata" + suffix)
        parts.append(f"## {module.__name__}\n" + (f"\n{prose(module)}\n" if suffix else ""))
        things = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
        parts += [entry(name, thing) for name, thing in things.items() if callable(thing)]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(text(), "utf-8")
