"""Norms of the margin's gradient at sampled points: nearly all of CLEVER's work."""

import math
from copy import deepcopy
from functools import cached_property

import torch
from torch import Tensor

from core.attacks.goal import input_gradient
from core.attacks.norms import dual_lengths
from core.attacks.passes import chunk_rows
from core.base.devices import has_bfloat16
from core.base.errors import is_out_of_memory
from core.base.norms import Norm
from core.models.classifier import Classifier
from core.robustness.clever.sampling import Domain


class GradientNorms:
    """Runs a streamlined model in chunks that suit the device."""

    def __init__(self, model: Classifier, norm: Norm, example: Tensor, domain: Domain) -> None:
        self.model, self.norm, self.domain = model, norm, domain
        self.rows = chunk_rows(model, example)

    @cached_property
    def _reduced_model(self) -> Classifier:
        return deepcopy(self.model).bfloat16()

    def norms(self, centres: Tensor, offsets: Tensor, classes: Tensor, targets: Tensor, reduced: bool) -> Tensor:
        """‖∇(f_c − f_j)‖_q at each centre + offset, as (G, T, n).

        centres (G, ...), offsets (n, ...), classes c (G,) and targets j (G, T). `reduced` computes in bfloat16.
        """
        while True:
            try:
                return self._in_chunks(centres, offsets, classes, targets, reduced)
            except (RuntimeError, MemoryError) as error:
                if self.rows == 1 or not is_out_of_memory(error):
                    raise
                self.rows //= 2

    def bfloat16_agrees(self, centres: Tensor, offsets: Tensor, classes: Tensor, targets: Tensor) -> list[bool]:
        """For each centre, whether the norms at these points have the same mean and spread in bfloat16 as in float32.

        Single norms may differ, since rounding a point amounts to drawing a neighbouring one. But where the norms
        hardly vary, or L1 makes each a single rounded number, rounding would shape the fit.
        """
        if self.norm == "1" or len(offsets) < 4 or not has_bfloat16(centres.device):
            return [False] * len(centres)
        exact = self.norms(centres, offsets, classes, targets, False)
        try:
            rough = self.norms(centres, offsets, classes, targets, True)
        except (RuntimeError, TypeError):
            return [False] * len(centres)
        (spread, size), (rough_spread, rough_size) = torch.std_mean(exact, 2), torch.std_mean(rough, 2)
        alike = ((rough_size - size).abs() < 0.01 * size) & ((rough_spread - spread).abs() < spread / 3)
        return (alike & (spread > 0.01 * size)).all(1).tolist()

    def _in_chunks(self, centres: Tensor, offsets: Tensor, classes: Tensor, targets: Tensor, reduced: bool) -> Tensor:
        """Few points and many inputs share a chunk. So do few points and many targets, by repeating the points."""
        together = max(1, self.rows // len(offsets))
        copies = min(max(1, together // len(centres)), math.ceil(targets.shape[1] / 8))
        groups = zip(centres.split(together), classes.split(together), targets.split(together), strict=True)
        return torch.cat(
            [
                torch.cat([self._chunk(some, part, own, aims, copies, reduced) for part in offsets.split(self.rows)], 2)
                for some, own, aims in groups
            ]
        ).nan_to_num_(0, 0, 0)

    @torch.enable_grad()
    def _chunk(
        self, centres: Tensor, offsets: Tensor, classes: Tensor, targets: Tensor, copies: int, reduced: bool
    ) -> Tensor:
        """One forward pass, and one backward pass for each `copies` targets."""
        model = self._reduced_model if reduced else self.model
        layout = (len(centres), copies, len(offsets))
        points = self.domain.clip(centres[:, None, None] + offsets).to(model.mean.dtype)
        points = points.expand(*layout, *offsets.shape[1:]).flatten(0, 2).requires_grad_()
        logits = model(points)
        count = targets.shape[1]
        padded = torch.nn.functional.pad(targets, (0, -count % copies))
        sign = torch.eye(logits.shape[1], dtype=logits.dtype, device=logits.device)
        norms = []
        for aims in padded.split(copies, 1):
            weights = (sign[classes][:, None] - sign[aims])[:, :, None].expand(*layout, -1).flatten(0, 2)
            gradient = input_gradient(logits, points, weights, keep_graph=True)
            norms.append(dual_lengths(self.domain.along_free(gradient.float()), self.norm).view(layout))
        return torch.cat(norms, 1)[:, :count]
