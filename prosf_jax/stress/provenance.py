"""What a result came from, so that it can be checked and made again."""

import hashlib
import json
from collections.abc import Mapping
from importlib.metadata import version

import pandas as pd


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def provenance_of(table: pd.DataFrame, rules: Mapping[str, str]) -> dict[str, str | None]:
    """From the content of a table and of the rules in words. A command hashes its files instead."""
    rows = pd.util.hash_pandas_object(table, index=False).to_numpy()
    return {
        "version": version("prosf-jax"),
        "command": None,
        "data": sha256(json.dumps(list(table)).encode() + rows.tobytes()),
        "rules": sha256(json.dumps(rules).encode()),
        "model": None,
    }
