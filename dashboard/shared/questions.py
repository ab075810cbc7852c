"""The questions that end a lesson."""

from dataclasses import dataclass
from zlib import crc32


@dataclass(frozen=True)
class Question:
    text: str
    right: str
    wrong: tuple[str, ...]
    why: str

    @property
    def choices(self) -> list[str]:
        """In an order that is always the same, and gives nothing away."""
        return sorted((self.right, *self.wrong), key=lambda choice: crc32(f"{self.text}{choice}".encode()))
