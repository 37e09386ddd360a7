"""Write api.md and commands.md from the docstrings of everything public: `python -m docs.api`."""

import importlib
import inspect
import os
import re
from pathlib import Path

import typer

import srdata
from srdata._cli import build_app

MODULES = ("", ".transforms", ".recipes", ".metrics", ".torch", ".tf", ".tf.layers", ".albumentations")
HEAD = """\
# API

These names, and the objects that they return, are the whole public interface. Names that begin with an underscore may
change freely. In a signature, `...` stands for options that another entry lists. `help()` gives each name's whole
documentation, with examples.
"""
COMMANDS_HEAD = """\
The exit status is 1 if a command found faults in the data, and 2 if it could not do its work. Each command also takes
its [shared options](#shared-options). A default stands in brackets."""

# The function whose options these share, so that each option is listed once.
SHARES_OPTIONS_WITH = {
    **dict.fromkeys(["torch.loader", "torch.PairDataset", "tf.dataset"], srdata.batches),
    **dict.fromkeys(["torch.resize", "tf.resize", "tf.layers.Resize", "recipes.bicubic"], srdata.resize),
    **dict.fromkeys(["metrics.ssim", "torch.psnr", "torch.ssim"], srdata.metrics.psnr),
}
# Transforms, recipes and these are given in full. The others have a page or a command that explains their options.
IN_FULL = (
    *("Pipeline", "batches", "mix", "open_clips", "open_source", "resize", "stages", "metrics.psnr"),
    *("torch.Collate", "torch.cutblur", "torch.degrade", "torch.evaluate", "torch.filter2d", "torch.loader"),
    *("torch.mixup", "torch.upscale", "tf.dataset", "tf.map_fn", "tf.pixel_shuffle"),
)
SHOWN_AS = {
    "<class 'numpy.uint8'>": "np.uint8",
    "<class 'numpy.float32'>": "np.float32",
    "3.141592653589793": "π",
    "1.0471975511965976": "π/3",
    "1.3333333333333333": "4/3",
}


def is_shared(parameter, sharer):
    twin = inspect.signature(sharer).parameters.get(parameter.name)
    return parameter.kind is parameter.KEYWORD_ONLY and twin is not None and twin.default == parameter.default


def is_common_to_transforms(parameter):
    return (parameter.name, parameter.default) in [("label", None), ("p", 1.0)]


def signature(function, path=""):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    if parameters and parameters[0].name.startswith("_"):
        return ""  # users do not make these themselves
    if path.startswith("transforms."):
        parameters = [each for each in parameters if not is_common_to_transforms(each)]
    sharer = SHARES_OPTIONS_WITH.get(path)
    if sharer:
        parameters = [each for each in parameters if not is_shared(each, sharer)]
    text = str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))
    for long, short in SHOWN_AS.items():
        text = text.replace(long, short)
    return f"{text[:-1]}, ...)" if sharer else text


def prose(thing):
    """A docstring without its examples, and with its arguments as a list."""
    text = re.sub(r"\n\n>>> .*?(?=\n\n|\Z)", "", inspect.cleandoc(thing.__doc__ or ""), flags=re.S)
    head, _, arguments = text.partition("\nRaises:\n")[0].partition("\nArgs:\n")
    entries = arguments.replace("\n        ", " ").split("\n")
    lines = [f"- `{entry.strip().replace(':', '`:', 1)}" if entry.startswith("    ") else entry for entry in entries]
    return "\n".join([head, *lines]).strip()


def summary(thing):
    return " ".join(prose(thing).partition("\n\n")[0].split())


def members(kind):
    """The documented methods and properties that srdata gives a class."""
    for name in sorted(dir(kind), key=lambda name: name != "__call__"):
        member = inspect.getattr_static(kind, name)
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        is_ours = inspect.isfunction(function) and function.__module__.startswith("srdata") and function.__doc__
        is_public = name == "__call__" or not name.startswith("_")
        is_inherited_draw = name == "draw" and kind.__name__ != "Transform"
        if is_ours and is_public and not is_inherited_draw:
            call = "" if isinstance(member, property) else signature(getattr(kind, name))
            yield f"- `{'' if name == '__call__' else '.' + name}{call}`: {summary(function)}"


def is_made_by_users(name, thing):
    """Errors, results and base classes are not, so their signatures would only mislead."""
    if not inspect.isclass(thing):
        return True
    is_error_or_result = thing.__module__ == "srdata" or thing.__module__.startswith("srdata._")
    return name == "Pipeline" or not (is_error_or_result or name in ("Loader", "Rng", "Transform"))


def entry(path, thing):
    name = path.rpartition(".")[2]
    call = signature(thing, path) if is_made_by_users(name, thing) else ""
    is_in_full = path in IN_FULL or path.startswith(("transforms.", "recipes."))
    text = prose(thing) if is_in_full else summary(thing)
    parts = [f"### {name}", f"`{name}{call}`" if call else "", text]
    if inspect.isclass(thing) and not path.startswith("albumentations."):  # their methods are for that library
        parts.append("\n".join(members(thing)))
    return "\n\n".join(filter(None, parts)) + "\n"


def api():
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    parts = [HEAD]
    for suffix in MODULES:
        module = importlib.import_module("srdata" + suffix)
        parts.append(f"## {module.__name__}\n" + (f"\n{prose(module)}\n" if suffix else ""))
        for name in sorted(module.__all__, key=str.lower):
            if callable(thing := getattr(module, name)):
                parts.append(entry(f"{suffix}.{name}".lstrip("."), thing))
    return "\n".join(parts)


def commands():
    """An option that several commands share is given once, under the names of those commands."""
    found = typer.main.get_command(build_app()).commands
    lines = {name: [describe(each) for each in command.params] for name, command in found.items()}
    parts = ["# Commands", COMMANDS_HEAD]
    shared = {}
    for name, command in found.items():
        own = []
        for line in lines[name]:
            users = tuple(other for other in lines if line in lines[other])
            if len(users) == 1 or not line.startswith("- `--"):
                own.append(line)
            elif name == users[0]:
                shared.setdefault(users, []).append(line)
        parts += [f"## srdata {name}", command.help, "\n".join(own)]
    parts.append("## Shared options")
    for users in sorted(shared, key=len, reverse=True):
        parts += [f"### Of {', '.join(users[:-1])} and {users[-1]}", "\n".join(shared[users])]
    return "\n\n".join(parts) + "\n"


def describe(parameter):
    names = [name if name.startswith("-") else name.upper() for name in parameter.opts + parameter.secondary_opts]
    has_default = parameter.default is not None and not isinstance(parameter.default, bool)
    default = f" (`{parameter.default}`)" if has_default else ""
    return f"- `{'`, `'.join(names)}`{default}: {parameter.help}"


PAGES = {Path(__file__).with_name(f"{write.__name__}.md"): write for write in (api, commands)}

if __name__ == "__main__":
    for page, write in PAGES.items():
        page.write_text(write(), "utf-8")
