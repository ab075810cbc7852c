"""Where a loaded set's image files are. Resized twice, they would not give the answer that their path gives."""

import zlib
from dataclasses import dataclass
from pathlib import Path

from core.data.dataset import Dataset
from core.data.options import DataOptions


@dataclass(frozen=True)
class Originals:
    path: Path
    options: DataOptions
    stamp: int
    """Of the files' names, sizes and times."""
    checksums: dict[str, int]
    """Of each example as it was loaded, by name."""

    @classmethod
    def of(cls, data: Dataset, path: Path, options: DataOptions) -> "Originals":
        return cls(path.absolute(), options, _stamp(path), dict(zip(data.names, _checksums(data), strict=True)))

    def still_give(self, data: Dataset) -> bool:
        """Whether neither the files nor the loaded pixels have been changed since."""
        loaded = [self.checksums.get(name) for name in data.names]
        return loaded == _checksums(data) and self.path.exists() and _stamp(self.path) == self.stamp


def _checksums(data: Dataset) -> list[int]:
    sums = [zlib.crc32(image.tobytes()) for image in data.x]
    if data.masks is None:
        return sums
    return [zlib.crc32(mask.tobytes(), start) for mask, start in zip(data.masks, sums, strict=False)]


def _stamp(path: Path) -> int:
    files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
    facts = [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]
    return zlib.crc32(ascii(facts).encode())
