"""Encoder → memory → decoder, dense for tables and for the patches of photographs, convolutional for thumbnails.

K members train as one batched model, so tensors begin with a member axis. Thumbnails use a single member.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.anomaly.hyperparameters import CELL, Hyperparameters
from core.anomaly.memory import LargeMemory, Memory, cluster_centres
from core.anomaly.views import Views


class DenseEnsemble(nn.Module):
    """K dense networks side by side: (K, B, widths[0]) to (K, B, widths[-1]), with ReLU between the layers."""

    def __init__(self, members: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(
            torch.randn(members, ins, outs) * (2 / (ins + outs)) ** 0.5 for ins, outs in pairwise(widths)
        )
        self.biases = nn.ParameterList(torch.full((members, 1, outs), 0.1) for outs in widths[1:])

    def forward(self, x: Tensor) -> Tensor:
        for depth, (weight, bias) in enumerate(zip(self.weights.parameters(), self.biases.parameters(), strict=True)):
            x = torch.baddbmm(bias, x.relu() if depth else x, weight)
        return x

    def zero_output(self) -> None:
        """Make the output zero until training finds a use for it."""
        nn.init.zeros_(self.weights[-1])
        nn.init.zeros_(self.biases[-1])


class Pass(NamedTuple):
    rebuilt: Tensor
    """Shaped as the input."""
    codes: Tensor
    """ẑ, (K, Q, C). A row or a small image is one query, and a large image is one for each cell."""
    weights: Tensor | None
    """ŵ, (K, Q, N)."""


class MemAAE(nn.Module):
    """What the networks share. The discriminator exists only during training."""

    def __init__(self, hyper: Hyperparameters, members: int, code: int, relative: bool) -> None:
        super().__init__()
        self.hyper, self.members, self.code = hyper, members, code
        shape = (members, hyper.slots, code)
        kind = LargeMemory if hyper.patches else Memory
        self.memory = kind(shape, hyper.temperature, relative, hyper.anchor) if hyper.slots else None

    def forward(self, inputs: Tensor) -> Pass:
        codes, weights = self.recall(inputs)
        return Pass(self.decode(codes), codes, weights)

    def recall(self, inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        codes = self.encode(inputs)
        return self.memory(codes) if self.memory else (codes, None)

    @torch.no_grad()
    def remember(self, x: Tensor) -> None:
        """Fill each member's slots with the codes of its own random choice from `x`.

        Each is averaged with its nearest neighbours, `blend` codes in all, so that no slot is anybody's record.
        """
        if self.memory:
            codes = self.encode(self.present(x))
            order = torch.stack([torch.randperm(codes.shape[1]) for _ in codes]).to(codes.device)
            chosen = order[:, torch.arange(self.hyper.slots) % codes.shape[1]]
            for slots, own, picks in zip(self.memory.slots, codes, chosen, strict=True):
                slots.copy_(own[picks])
                if self.hyper.blend > 1:
                    nearest = torch.cdist(slots, own).topk(min(self.hyper.blend, len(own)), largest=False).indices
                    slots.copy_(own[nearest].mean(1))

    def present(self, x: Tensor) -> Tensor:
        """A batch (B, ...) as each member sees it, (K, B, ...)."""
        raise NotImplementedError

    def encode(self, inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def decode(self, codes: Tensor) -> Tensor:
        raise NotImplementedError


def build_network(hyper: Hyperparameters) -> MemAAE:
    if hyper.patches:
        return PatchMemAAE(hyper)
    return DenseMemAAE(hyper) if len(hyper.shape) == 1 else ConvMemAAE(hyper)


class DenseMemAAE(MemAAE):
    """Outside the paper's preset, a shortcut through the principal axes runs beside the layers of each half.

    Training then starts from "a row is a blend of the remembered rows most like it", and not from noise.
    """

    def __init__(self, hyper: Hyperparameters) -> None:
        super().__init__(hyper, len(hyper.views), hyper.widths[-1], relative=not hyper.paper)
        widths = (hyper.shape[0], *hyper.widths)
        self.views = Views(hyper.views, widths[0], min(widths[0], self.code))
        self.encoder, self.decoder = DenseEnsemble(self.members, widths), DenseEnsemble(self.members, widths[::-1])
        if not hyper.paper:
            self.encoder.zero_output()
            self.decoder.zero_output()

    def present(self, x: Tensor) -> Tensor:
        return self.views(x.nan_to_num())

    def encode(self, inputs: Tensor) -> Tensor:
        codes = self.encoder(inputs)
        return codes if self.hyper.paper else codes.baddbmm(inputs, self.views.axes)

    def decode(self, codes: Tensor) -> Tensor:
        rebuilt = self.decoder(codes)
        return rebuilt if self.hyper.paper else rebuilt.baddbmm(codes, self.views.axes.mT)

    def decoded_slots(self) -> Tensor:
        """The row that each slot stands for, (K·N, D)."""
        assert self.memory
        return self.views.invert(self.decode(self.memory.slots)).flatten(0, 1)


class PatchMemAAE(MemAAE):
    """Rebuilds the pretrained features of single patches, wherever in a photograph they lie. Each layer has a member.

    Each half starts as the identity, so training starts from "a patch is a blend of the slots most like it". Without
    a memory, a narrow code is the bottleneck instead.
    """

    def __init__(self, hyper: Hyperparameters) -> None:
        layers, features = hyper.shape
        super().__init__(hyper, layers, hyper.widths[-1], relative=True)
        widths = (features, *hyper.widths)
        self.encoder, self.decoder = DenseEnsemble(layers, widths), DenseEnsemble(layers, widths[::-1])
        if self.memory:
            self.encoder.zero_output()
            self.decoder.zero_output()

    def present(self, x: Tensor) -> Tensor:
        """Features of unit length, scaled so that their numbers are as large as the prior's."""
        return x.transpose(0, 1).contiguous().float() * x.shape[2] ** 0.5

    def encode(self, inputs: Tensor) -> Tensor:
        return inputs + self.encoder(inputs) if self.memory else self.encoder(inputs)

    def decode(self, codes: Tensor) -> Tensor:
        return codes + self.decoder(codes) if self.memory else self.decoder(codes)

    @torch.no_grad()
    def remember(self, x: Tensor) -> None:
        """A few slots must cover very many patches, so they start at the centres of clusters."""
        if self.memory:
            for slots, layer in zip(self.memory.slots, x.split(1, 1), strict=True):
                slots.copy_(cluster_centres(self.present(layer)[0], self.hyper.slots))


class ConvMemAAE(MemAAE):
    """Three convolutions and three transposed ones, with batch norm and ReLU.

    The paper's query is the whole feature map. Otherwise each cell of the image has a short code of its own, and all
    cells share the memory, so a large image is rebuilt from remembered patches.
    """

    def __init__(self, hyper: Hyperparameters) -> None:
        channels, height, width = hyper.shape
        self.cell = (-(-height // 8), -(-width // 8)) if hyper.paper else (CELL // 8, CELL // 8)
        self.grid = (-(-height // (8 * self.cell[0])), -(-width // (8 * self.cell[1])))
        depths = (channels, *hyper.widths[:3])
        features = depths[-1] * self.cell[0] * self.cell[1]
        super().__init__(hyper, 1, features if hyper.paper else hyper.widths[3], relative=False)
        down = [_block(nn.Conv2d, ins, outs) for ins, outs in pairwise(depths)]
        up = [_block(nn.ConvTranspose2d, ins, outs) for ins, outs in pairwise(depths[:0:-1])]
        self.encoder = nn.Sequential(*down)
        self.decoder = nn.Sequential(*up, nn.ConvTranspose2d(depths[1], channels, 4, 2, 1))
        self.to_code: nn.Module = nn.Identity()
        self.from_code: nn.Module = nn.Identity()
        if not hyper.paper:
            self.to_code = nn.Sequential(nn.Linear(features, self.code), nn.BatchNorm1d(self.code))
            self.from_code = nn.Sequential(nn.Linear(self.code, features), nn.ReLU())

    def present(self, x: Tensor) -> Tensor:
        return (x / 255 if x.dtype == torch.uint8 else x)[None]

    def encode(self, inputs: Tensor) -> Tensor:
        (rows, columns), (tall, wide) = self.grid, self.cell
        margins = (0, 8 * wide * columns - inputs.shape[-1], 0, 8 * tall * rows - inputs.shape[-2])
        padded = functional.pad(inputs[0], margins, "replicate")
        maps = self.encoder(padded.to(memory_format=torch.channels_last))
        cells = maps.unflatten(3, (columns, wide)).unflatten(2, (rows, tall)).permute(0, 2, 4, 3, 5, 1)
        return self.to_code(cells.flatten(3).flatten(0, 2))[None]

    def decode(self, codes: Tensor, grid: tuple[int, int] | None = None) -> Tensor:
        (rows, columns), (tall, wide) = grid or self.grid, self.cell
        cells = self.from_code(codes[0]).view(-1, rows, columns, tall, wide, self.hyper.widths[2])
        maps = cells.transpose(2, 3).flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)
        return self.decoder(maps)[None, ..., : self.hyper.shape[1], : self.hyper.shape[2]]

    def decoded_slots(self) -> Tensor:
        """The picture of one cell that each slot stands for, (N, C, h, w)."""
        assert self.memory
        return self.decode(self.memory.slots, (1, 1))[0]


def _block(layer: type[nn.Conv2d | nn.ConvTranspose2d], ins: int, outs: int) -> nn.Module:
    return nn.Sequential(layer(ins, outs, 4, 2, 1, bias=False), nn.BatchNorm2d(outs), nn.ReLU(inplace=True))
