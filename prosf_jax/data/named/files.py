"""Finding the files of a named data set: in the user's folder, or from the publisher."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

_PUBLISHER = "https://archive.ics.uci.edu"


@dataclass(frozen=True)
class File:
    """One file of a data set."""

    folder: str  # Under PROSF_DATA, and in the cache.
    names: tuple[str, ...]  # What it may be called there, best first, each with or without .gz.
    address: str | None = None  # Its path at the publisher, or None if that needs a login.
    sha256: str = ""  # Of the download.
    member: str | None = None  # The file to take out, if the download is a zip archive.
    advice: str = ""  # Where a person can get it, if it cannot be fetched.


def cache_folder() -> Path:
    folder = os.environ.get("PROSF_CACHE") or platformdirs.user_cache_dir("prosf_jax")
    return Path(folder).expanduser()


def locate(file: File) -> Path:
    """A local copy of `file`, downloaded if need be."""
    data_folder = os.environ.get("PROSF_DATA")
    folder = (Path(data_folder).expanduser() if data_folder else cache_folder()) / file.folder
    if file.address is not None and not data_folder:
        return _download(file, file.address, folder)
    for name in file.names:
        for path in folder / name, folder / f"{name}.gz":
            if path.is_file():
                return path
    advice = file.advice or "unset PROSF_DATA to download it"
    raise FileNotFoundError(f"there is no {folder / file.names[0]} (or .gz); {advice}")


def _download(file: File, address: str, folder: Path) -> Path:
    import pooch  # Only now, since it is slow to import.

    url = f"{os.environ.get('PROSF_MIRROR', _PUBLISHER).rstrip('/')}/{address}"
    unzip = None if file.member is None else pooch.Unzip([file.member])
    name = file.names[0] if unzip is None else f"{file.folder}.zip"
    instead = f"or put the file at {file.folder}/{file.names[0]} in a folder named by PROSF_DATA"
    try:
        fetched = pooch.retrieve(url, f"sha256:{file.sha256}", name, folder, processor=unzip)
    except OSError as error:
        raise OSError(f"could not download {url} ({error}); try again, {instead}") from error
    except ValueError as error:
        raise OSError(
            f"{url} does not match its checksum, so it was discarded; try again, {instead}"
        ) from error
    return Path(fetched if unzip is None else fetched[0])
