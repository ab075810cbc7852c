"""Why an item got its score: the columns or pixels behind it, and the memory slots that it drew on."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from core.anomaly.detector import Detector, Items
from core.anomaly.encoding import MISSING
from core.anomaly.image_remarks import remark_on
from core.anomaly.labels import named_labels
from core.anomaly.networks import DenseMemAAE
from core.anomaly.result import Cause, Explanation, Recollection
from core.anomaly.scoring import Inspection, fill_gaps
from core.data.dataset import Dataset
from core.data.images.levels import as_bytes
from core.data.tables.table import Table

_CAUSES = 5
_SLOTS = 3


@torch.no_grad()
def explain(detector: Detector, items: Items, rows: np.ndarray, first_slot: int = 0) -> list[Explanation]:
    """One for each of `rows`. Slots are numbered from `first_slot`, so that several detectors' do not clash."""
    if not len(rows):
        return []
    if detector.features and isinstance(items, Dataset):
        return list(_of_photographs(detector, items, rows))
    batches = [
        (found.scores, found.errors, _expected(detector, found), *_top_slots(found))
        for found in detector.inspect(items, rows)
    ]
    scores, errors, expected, weights, slots = (torch.cat(parts).cpu().numpy() for parts in zip(*batches, strict=True))
    labels = _labels(items, rows)
    if isinstance(items, Table):
        evidence = _of_rows(detector, items, rows, errors, expected, slots)
    else:
        evidence = _of_images(detector, items, rows, scores, errors, expected)
    return [
        Explanation(
            position=row,
            name=items.name_of(row),
            label=labels[index],
            slots=[
                Recollection(first_slot + slot, round(weight, 4), values)
                for slot, weight, values in zip(slots[index].tolist(), weights[index].tolist(), held, strict=False)
                if weight > 0
            ],
            **fields,
        )
        for index, (row, (fields, held)) in enumerate(zip(rows.tolist(), evidence, strict=True))
    ]


def with_identifiers(explanations: list[Explanation], items: Items) -> list[Explanation]:
    """Rows also named by their id column, for which the file is read again."""
    if not isinstance(items, Table):
        return explanations
    names = items.names_of([item.position for item in explanations])
    return [item.model_copy(update={"name": name}) for item, name in zip(explanations, names, strict=True)]


def _labels(items: Items, rows: np.ndarray) -> list[str]:
    codes, names = named_labels(items) or (np.full(len(items), -1), ())
    return [names[code] if code >= 0 else "" for code in codes[rows].tolist()]


def _expected(detector: Detector, found: Inspection) -> Tensor:
    network = detector.network
    return (network.views.invert(found.rebuilt) if isinstance(network, DenseMemAAE) else found.rebuilt).mean(0)


def _top_slots(found: Inspection) -> tuple[Tensor, Tensor]:
    """The largest weights (B, 3), as shares of all members' and cells', and their slots."""
    weights, count = found.network.weights, len(found.scores)
    if weights is None:
        return torch.empty(count, 0), torch.empty(count, 0, dtype=torch.int64)
    shares = weights.unflatten(1, (count, -1)).mean(2).transpose(0, 1).flatten(1) / len(weights)
    top = shares.topk(min(_SLOTS, shares.shape[1]))
    return top.values, top.indices


def _of_rows(
    detector: Detector, table: Table, rows: np.ndarray, errors: np.ndarray, expected: np.ndarray, slots: np.ndarray
) -> Iterator[tuple[dict, list[list[str]]]]:
    """Each row's causes, and what each of its slots holds in their columns."""
    network, encoding = detector.network, detector.encoding
    assert encoding and isinstance(network, DenseMemAAE)
    owners, names = encoding.owners, encoding.names
    by_column = np.add.reduceat(errors, np.flatnonzero(np.diff(owners, prepend=-1)), axis=1)
    columns = encoding.columns_in(table)
    faults = detector.rules.describe(columns, rows)
    for totals, faulty in zip(by_column, faults, strict=True):
        totals[list(faulty)] += detector.fault_score
    worst = np.argsort(-by_column, axis=1)[:, :_CAUSES]
    shares = np.take_along_axis(by_column, worst, 1) / by_column.sum(1, keepdims=True).clip(min=1e-30)
    remembered = expected[:0]
    if network.memory:
        remembered = network.decoded_slots().cpu().numpy()
        # An odd value drags its own reconstruction along, so the worst column is guessed afresh from the others.
        hidden = owners == worst[:, :1]
        x = torch.from_numpy(np.where(hidden, np.nan, encoding.encode(table, rows))).to(detector.device)
        expected = np.where(hidden & ~hidden.all(1, keepdims=True), fill_gaps(network, x).cpu().numpy(), expected)
    # For each row and cause: the actual value, the expected one, and then each slot's.
    texts = np.empty((*worst.shape, 2 + slots.shape[1]), object)
    for place in np.unique(worst).tolist():
        coding, column = encoding.codings[place], columns[place]
        index, rank = np.nonzero(worst == place)
        texts[index, rank, 0] = coding.cells(column, rows[index])
        texts[index, rank, 1] = coding.decode(expected[:, owners == place][index])
        used, uses = np.unique(slots[index], return_inverse=True)
        texts[index, rank, 2:] = np.array(coding.decode(remembered[:, owners == place][used]), object)[uses]
    rounded = shares.astype(float).round(4).tolist()
    for places, parts, cells, faulty in zip(worst.tolist(), rounded, texts, faults, strict=True):
        for cell, place in zip(cells, places, strict=True):
            cell[:2] = faulty.get(place, cell[:2])
        causes = [Cause(names[p], share, *cell[:2]) for p, share, cell in zip(places, parts, cells, strict=True)]
        telling = [
            rank
            for rank, cause in enumerate(causes)
            if places[rank] in faulty or cause.actual not in (cause.expected, MISSING)
        ] or [0]
        yield {"causes": [causes[rank] for rank in telling]}, cells[telling, 2:].T.tolist()


def _of_images(
    detector: Detector, images: Dataset, rows: np.ndarray, scores: np.ndarray, errors: np.ndarray, expected: np.ndarray
) -> Iterator[tuple[dict, list[list[str]]]]:
    for row, score, error, rebuilt in zip(rows, scores, errors, expected, strict=True):
        fields = {
            "pictures": np.stack([as_bytes(images.x[row]), as_bytes(rebuilt)]),
            "error_map": as_bytes(error / max(error.max(), 1e-30)),
            "remark": remark_on(error, score, detector.normal_scores),
        }
        yield fields, [[]] * _SLOTS


def _of_photographs(detector: Detector, images: Dataset, rows: np.ndarray) -> Iterator[Explanation]:
    """In words alone. `with_photographs` adds the pictures to those that are kept."""
    for row, label, found in zip(rows.tolist(), _labels(images, rows), detector.inspect(images, rows), strict=True):
        remark = remark_on(found.errors[0].cpu().numpy(), found.scores.item(), detector.normal_scores)
        yield Explanation(position=row, name=images.name_of(row), label=label, remark=remark)
