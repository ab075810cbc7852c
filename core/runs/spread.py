"""Independent pieces of one analysis: run here or on a Dask cluster, and kept so that a broken run can resume."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from core.base.errors import InputError
from core.base.progress import SILENT, Progress
from core.base.records import Record

if TYPE_CHECKING:
    from core.runs.local_pool import LocalPool

Shared = TypeVar("Shared")
Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome", bound=Record)


@dataclass(frozen=True)
class Spread:
    scheduler: str | None = None
    """The address of a Dask scheduler. Without one, pieces run on this machine."""
    checkpoints: Path | None = None
    """A folder for finished pieces. Pieces found there are not run again."""
    pool: "LocalPool | None" = None
    """Processes on this machine. A method whose pieces gain from them brings its own."""

    def map(
        self,
        work: Callable[[Shared, Piece, Progress], Outcome],
        shared: Shared,
        pieces: Mapping[str, Piece],
        outcome: type[Outcome],
        progress: Progress = SILENT,
    ) -> dict[str, Outcome]:
        """`work(shared, piece, progress)` for each piece, under its name and in the same order.

        A name is a file name. It includes a fingerprint of all that decides the outcome, so that one name never stands
        for two pieces of work. `work` is a module-level function that seeds itself from the piece.
        """
        done: dict[str, Outcome] = {}
        for name in pieces:
            if path := self._path(name):
                # A piece that is missing or damaged is computed.
                with suppress(InputError):
                    done[name] = outcome.load(path)
        left = {name: piece for name, piece in pieces.items() if name not in done}
        rest = progress.part(len(done) / max(len(pieces), 1), 1)
        if self.scheduler and left:
            finished = self._on_cluster(work, shared, left, rest)
        elif self.pool:
            finished = self.pool.run(work, shared, left, rest)
        else:
            finished = self._here(work, shared, left, rest)
        for name, record in finished:
            done[name] = record
            if path := self._path(name):
                # Pieces may be kept in the cache, and that can be emptied at any moment.
                with suppress(FileNotFoundError):
                    record.save(path)
        return {name: done[name] for name in pieces}

    def _path(self, name: str) -> Path | None:
        return self.checkpoints / f"{name}.json" if self.checkpoints else None

    @staticmethod
    def _here(work: Callable, shared: Any, pieces: Mapping[str, Any], progress: Progress) -> Iterator[tuple[str, Any]]:
        for index, (name, piece) in enumerate(pieces.items()):
            yield name, work(shared, piece, progress.part(index / len(pieces), (index + 1) / len(pieces)))

    def _on_cluster(
        self, work: Callable, shared: Any, pieces: Mapping[str, Any], progress: Progress
    ) -> Iterator[tuple[str, Any]]:
        try:
            from dask import delayed
            from distributed import Client, as_completed
        except ImportError as error:
            raise InputError('--scheduler needs Dask. In the netassay folder, run: pip install ".[cluster]"') from error
        try:
            client = Client(self.scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {self.scheduler}.") from error
        with client:
            # A node of the graph, unlike scattered data, is restored when the worker that held it dies.
            common = delayed(shared, traverse=False)
            tasks = [delayed(_run_piece)(work, common, delayed(piece, traverse=False)) for piece in pieces.values()]
            names = dict(zip(client.compute(tasks), pieces, strict=True))
            finished = as_completed(names, with_results=True, loop=client.loop)
            for count, (future, record) in enumerate(finished, 1):
                yield names[future], record
                progress(count / len(pieces), f"{count} of {len(pieces)} pieces done on the cluster")


def _run_piece(work: Callable, shared: Any, piece: Any) -> Any:
    return work(shared, piece, SILENT)


LOCAL = Spread()
