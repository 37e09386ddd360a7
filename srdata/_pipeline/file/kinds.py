"""Telling what a file is before it is parsed, so that none is called bad YAML for being something else."""

import re

_TOML_TABLE = re.compile(r"(^|[\r\n])\[datasets[.\]]")
_YAML_DATASETS = re.compile(r"(^|[\r\n])datasets[ \t]*:")
_KAIR_DATASET = re.compile(r'"dataset_type"\s*:')


def is_toml(text: str, name: str) -> bool:
    return name.lower().endswith(".toml") or bool(_TOML_TABLE.search(text))


def is_training_file(text: str, name: str) -> bool:
    return is_toml(text, name) or bool(_YAML_DATASETS.search(text))


def refuse_other_trainers(text: str, name: str) -> None:
    remedy = "Compose its pipeline from srdata.transforms and srdata.recipes."
    if name.lower().endswith(".py"):
        raise ValueError(f"{name} is Python, as mmagic's configs are, and srdata runs no code from a file. {remedy}")
    if _KAIR_DATASET.search(text):
        raise ValueError(f"{name} holds KAIR's options, which srdata does not read. {remedy}")
