"""The extras that install in moments. `python -m tests.extras` prints them as pip takes them."""

import configparser
from pathlib import Path

HEAVY = {"torch", "tf", "ray", "dev", "bench"}


def light_extras():
    setup = configparser.ConfigParser()
    setup.read(Path(__file__).parents[1] / "setup.cfg", "utf-8")
    return sorted(set(setup["options.extras_require"]) - HEAVY)


if __name__ == "__main__":
    print(",".join(light_extras()))
