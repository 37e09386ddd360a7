"""The command line. Each module of `commands` defines the function of its own name, and imports late."""

import importlib
import logging
import pkgutil
import sys
from typing import Annotated

import typer

from srdata._base.errors import SetupError
from srdata._cli import commands
from srdata._cli.options import Command
from srdata._version import VERSION


def _show_version(asked: bool) -> None:
    if asked:
        print(f"srdata {VERSION}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Pixel-aligned training data for super-resolution and image restoration."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        function = getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), module.name)
        app.command(cls=Command)(function)
    return app


def main() -> None:
    """Run a command. Status 1 means that it found faults in the data, and 2 that it could not do its work."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a file name must not crash a console that cannot show it
            stream.reconfigure(errors="backslashreplace")
    log = logging.getLogger("srdata")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        build_app()(prog_name="srdata")
    except (ValueError, OSError, ModuleNotFoundError, SetupError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
