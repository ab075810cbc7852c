"""The files in a source. Archives are read where they lie, so nothing is ever unpacked onto the disk."""

import gzip
import io
import os
import re
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from core.base.errors import InputError
from core.data import limits

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")
IMAGES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".avif")
ARRAYS = (".npz", ".npy", ".mat")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
TEXT = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat")
TABLES = (*TEXT, *WORKBOOKS, *PARQUET, ".arff")

_CLUTTER = re.compile(
    r"(^|/)(\.[^/]|~\$|(__MACOSX|@eaDir|\$RECYCLE\.BIN)(/|$)|((eh)?Thumbs\.db|desktop\.ini|Icon\r)$)", re.IGNORECASE
)
_ZIP_ENCRYPTED, _ZIP_NAME_IS_UTF8 = 1 << 0, 1 << 11
_ZIP_FROM_UNIX = 3
"""The two flags and this number are from the zip specification."""
_UNDECODED_AS_LATIN_1 = {0xDC00 + byte: byte if byte >= 0xA0 else f"%{byte:X}" for byte in range(0x80, 0x100)}


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    """The path within the source, with forward slashes."""
    open: Callable[[], IO[bytes]]

    @property
    def suffix(self) -> str:
        return "." + self.name.rpartition(".")[2].lower()

    @property
    def folders(self) -> list[str]:
        return self.name.split("/")[:-1]

    @property
    def stem(self) -> str:
        return stem_of(self.name)

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()


def in_memory(entry: Entry) -> Entry:
    """The same file, read once when it is first needed. Later changes to it are not seen."""
    content = cache(entry.read)
    return replace(entry, open=lambda: io.BytesIO(content()))


def stem_of(name: str) -> str:
    """A file's name without its folders and its ending."""
    return name.replace("\\", "/").rpartition("/")[2].rsplit(".", 1)[0]


def safe_name(name: str) -> str:
    """A file's name that can be written as UTF-8. Bytes that are not UTF-8 become their Latin-1 letters."""
    if name.isascii():
        return name
    return name.encode(errors="surrogateescape").decode(errors="surrogateescape").translate(_UNDECODED_AS_LATIN_1)


def list_entries(path: Path) -> list[Entry]:
    """Every file in a file, archive or folder, by name, without what operating systems leave lying about."""
    if path.is_dir():
        entries = list(_walk(str(path), ""))
        if entries and all(entry.name.lower().endswith(ARCHIVES) for entry in entries):
            entries = [
                replace(member, name=f"{entry.stem.removesuffix('.tar')}/{member.name}")
                for entry in entries
                for member in _members(path / entry.name)
            ]
    else:
        _check_size(path)
        entries = _members(path) if path.name.lower().endswith(ARCHIVES) else [Entry(path.name, _opener(path))]
    if not entries:
        raise InputError(f"{safe_name(path.name)} holds no files.")
    limits.check(safe_name(path.name), len(entries), limits.FILES, "files")
    entries = [Entry(safe_name(entry.name), entry.open) for entry in entries]
    return sorted(map(_without_gzip, without_shared_folders(entries)), key=lambda entry: entry.name)


def open_zip(name: str, file: Path | IO[bytes]) -> zipfile.ZipFile:
    """A zip of an acceptable size. zipfile reads no more of a member than the size that it declares."""
    archive = zipfile.ZipFile(file)
    limits.check(name, sum(info.file_size for info in archive.infolist()), limits.UNPACKED_BYTES, "bytes unpacked")
    return archive


def _opener(path: str | Path) -> Callable[[], Any]:
    return partial(open, path, "rb")


def _check_size(path: Path) -> None:
    if not path.stat().st_size:
        raise InputError(f"{safe_name(path.name)} is empty.")
    limits.check(safe_name(path.name), path.stat().st_size, limits.FILE_BYTES, "bytes")


def _walk(folder: str, prefix: str, above: tuple[str, ...] = ()) -> Iterator[Entry]:
    real = os.path.realpath(folder)
    if real in above:  # A link back to a parent folder.
        return
    for item in list(os.scandir(folder)):
        if _CLUTTER.search(item.name):
            continue
        if item.is_dir():
            yield from _walk(item.path, f"{prefix}{item.name}/", (*above, real))
        elif item.is_file():
            yield Entry(prefix + item.name, _opener(item.path))


def _members(path: Path) -> list[Entry]:
    with limits.reading(safe_name(path.name), "an archive"):
        members = _zip_members(path) if path.suffix.lower() == ".zip" else _tar_members(path)
        return [member for member in members if not _CLUTTER.search(member.name)]


def _zip_members(path: Path) -> Iterator[Entry]:
    archive = open_zip(safe_name(path.name), path)
    for info in archive.infolist():
        name = _member_name(path, _zip_name(info), is_link=stat.S_ISLNK(info.external_attr >> 16))
        if info.flag_bits & _ZIP_ENCRYPTED:
            raise InputError(f"{safe_name(path.name)} is protected by a password. Pack it again without one.")
        if not name.endswith("/"):
            yield Entry(name, partial(archive.open, info))


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS and Linux store a name's bytes without the flag for UTF-8, and zipfile then takes them for DOS text."""
    if info.flag_bits & _ZIP_NAME_IS_UTF8 or info.filename != info.orig_filename:
        return info.filename
    stored = info.filename.encode("cp437")
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored.decode(errors="surrogateescape") if info.create_system == _ZIP_FROM_UNIX else info.filename


def _tar_members(path: Path) -> Iterator[Entry]:
    """A compressed tar can only be read from start to end, so its members are held in memory."""
    unpacked = 0
    with tarfile.open(path) as archive:
        for info in archive:
            name = _member_name(path, info.name, is_link=not (info.isfile() or info.isdir()))
            unpacked += info.size
            limits.check(safe_name(path.name), unpacked, limits.DECODED_BYTES, "bytes unpacked")
            if stream := archive.extractfile(info):
                yield Entry(name, partial(io.BytesIO, stream.read()))


def _member_name(archive: Path, name: str, is_link: bool) -> str:
    place = PureWindowsPath(name)
    if is_link or place.anchor or ".." in place.parts:
        cause = "is a link" if is_link else "lies outside the archive's own folder"
        refusal = safe_name(f"{archive.name} was refused: {name} {cause}")
        raise InputError(f"{refusal}. Pack the files themselves, from one folder.")
    return name.replace("\\", "/").removeprefix("./")


def without_shared_folders(entries: list[Entry]) -> list[Entry]:
    """Zipping a folder wraps everything in its name, which says nothing about any one file."""
    shared = os.path.commonprefix([entry.name for entry in entries]).rfind("/") + 1  # noqa: RUF071
    return [Entry(entry.name[shared:], entry.open) for entry in entries] if shared else entries


def _without_gzip(entry: Entry) -> Entry:
    if not entry.name.endswith(".gz") or entry.name.endswith(ARCHIVES):
        return entry

    def unpack() -> IO[bytes]:
        unpacked = io.BytesIO()
        with limits.reading(entry.name, "a gzip file"), entry.open() as packed, gzip.open(packed) as stream:
            while block := stream.read(1 << 24):
                unpacked.write(block)
                limits.check(entry.name, unpacked.tell(), limits.DECODED_BYTES, "bytes unpacked")
        unpacked.seek(0)
        return unpacked

    return Entry(entry.name.removesuffix(".gz"), unpack)
