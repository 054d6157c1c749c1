"""Finding the files of a named data set: in the user's folder, or from the publisher."""

import os
from dataclasses import dataclass
from pathlib import Path

import pooch

_PUBLISHER = "https://archive.ics.uci.edu"


@dataclass(frozen=True)
class File:
    """One file of a data set.

    Attributes:
        folder: Its folder under `PROSF_DATA` and in the cache.
        names: What it may be called there, best first, each with or without `.gz`.
        address: Its path at the publisher, or None if it cannot be fetched without a login.
        sha256: The checksum of that download.
        member: The file to take out, if the download is a zip archive.
        advice: Where a person can get it, if it cannot be fetched.
    """

    folder: str
    names: tuple[str, ...]
    address: str | None = None
    sha256: str = ""
    member: str | None = None
    advice: str = ""


def cache_folder() -> Path:
    return Path(os.environ.get("PROSF_CACHE") or pooch.os_cache("prosf_jax")).expanduser()


def locate(file: File) -> Path:
    """A local copy of `file`, downloaded if need be."""
    given = os.environ.get("PROSF_DATA")
    folder = (Path(given).expanduser() if given else cache_folder()) / file.folder
    if file.address is not None and not given:
        return _download(file, file.address, folder)
    for name in file.names:
        for path in folder / name, folder / f"{name}.gz":
            if path.is_file():
                return path
    advice = file.advice or "unset PROSF_DATA to download it"
    raise FileNotFoundError(f"there is no {folder / file.names[0]} (or .gz); {advice}")


def _download(file: File, address: str, folder: Path) -> Path:
    url = f"{os.environ.get('PROSF_MIRROR', _PUBLISHER).rstrip('/')}/{address}"
    unzip = None if file.member is None else pooch.Unzip([file.member])
    name = file.names[0] if unzip is None else f"{file.folder}.zip"
    instead = f"or put the file at {file.folder}/{file.names[0]} in a folder named by PROSF_DATA"
    try:
        found = pooch.retrieve(url, f"sha256:{file.sha256}", name, folder, processor=unzip)
    except OSError as error:
        raise OSError(f"could not download {url} ({error}); try again, {instead}") from error
    except ValueError as error:
        raise OSError(
            f"{url} does not match its checksum, so it was discarded; try again, {instead}"
        ) from error
    return Path(found if unzip is None else found[0])
