"""How long work tells its caller where it is."""

from collections.abc import Callable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Progress:
    """Call it often: a run is cancelled by an exception raised from `on_step`.

    `Progress(lambda fraction, message: print(fraction, message))` is enough to follow an analysis.
    """

    on_step: Callable[[float, str], None] = lambda fraction, message: None
    on_point: Callable[[str, float], None] = lambda curve, value: None
    on_part: Callable[[str, str], None] = lambda part, text: None
    start: float = 0.0
    end: float = 1.0
    message: str = ""

    def __call__(self, fraction: float, message: str = "") -> None:
        self.on_step(self._overall(fraction), message or self.message)

    def part(self, start: float, end: float, message: str = "") -> "Progress":
        """The progress of a stage that takes up this stretch of the work."""
        return replace(self, start=self._overall(start), end=self._overall(end), message=message or self.message)

    def point(self, curve: str, value: float) -> None:
        """Extend a live curve, such as a loss, by one value."""
        self.on_point(curve, value)

    def announce(self, part: str, text: str) -> None:
        """Show what a part of the work has found, in place of anything that it announced before."""
        self.on_part(part, text)

    def _overall(self, fraction: float) -> float:
        return self.start + (self.end - self.start) * min(max(fraction, 0.0), 1.0)


SILENT = Progress()
