"""Whose run goes next: people take turns, and each one's runs go in the order in which they came."""

from dataclasses import dataclass
from itertools import zip_longest

from core.runs.run import Run
from core.runs.workspace import Workspace


@dataclass
class Entry:
    run: Run
    seconds: float = 0.0
    """How long it has computed since it joined the queue."""
    turn_seconds: float = 0.0
    made_way: bool = False
    """Whether it has been stopped for somebody else's sake."""

    @property
    def workspace(self) -> Workspace:
        return Workspace.of(self.run)


class Turns:
    def __init__(self) -> None:
        self.waiting: list[Entry] = []
        self._last_turn: dict[Workspace, int] = {}
        self._turns = 0

    def in_order(self) -> list[Entry]:
        """Everybody's first run, then everybody's second, and so on. In each round, whoever had a turn last is last."""
        own: dict[Workspace, list[Entry]] = {}
        for entry in self.waiting:
            own.setdefault(entry.workspace, []).append(entry)
        people = sorted(own, key=lambda workspace: self._last_turn.get(workspace, 0))
        rounds = zip_longest(*(own[workspace] for workspace in people))
        return [entry for round_ in rounds for entry in round_ if entry is not None]

    def take(self) -> Entry:
        entry = self.in_order()[0]
        self.waiting.remove(entry)
        self._turns += 1
        self._last_turn[entry.workspace] = self._turns
        return entry

    def holds_up_a_new_run(self, current: Entry) -> bool:
        """Runs that have made way do not count: two long ones would stop each other for ever, losing work each time."""
        firsts: dict[Workspace, Entry] = {}
        for entry in self.waiting:
            firsts.setdefault(entry.workspace, entry)
        return any(entry.workspace != current.workspace and not entry.made_way for entry in firsts.values())
