"""Small networks with every kind of layer that a proof covers, and a brute-force search to hold proofs against."""

import torch
from torch import nn
from torch.nn import functional as F

from core.models.classifier import Classifier

SHAPE = (2, 8, 8)


class Net(nn.Module):
    """`steps(layers, x)`, and then a dense layer to three classes."""

    def __init__(self, steps, *layers):
        super().__init__()
        self.steps, self.layers, self.head = steps, nn.ModuleList(layers), nn.LazyLinear(3)

    def forward(self, x):
        return self.head(self.steps(self.layers, x).flatten(1))


def chain(*layers):
    return Net(lambda own, x: own[0](x), nn.Sequential(*layers))


def conv(inputs=2, outputs=4, kernel=3, **more):
    return nn.Conv2d(inputs, outputs, kernel, **more)


def residual(own, x):
    x = own[1](own[0](x)).relu_()
    y = own[3](own[2](x).relu())
    y += F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 1, 1))
    y = y.relu()
    return F.adaptive_avg_pool2d((own[4](y) + y).relu(), (3, 2))


def overwriting(own, x):
    y = own[0](x)
    view = y[:, :2]
    y[:, 1] = 0.25
    view.mul_(-2)
    y[:, 2:].add_(view.flip(2))
    return y.relu() + F.pad(view, (0, 0, 0, 0, 1, 1), value=0.5)


def branches(own, x):
    a, b = own[0](x).relu(), own[1](F.pad(x, (1, 1, 1, 1), mode="reflect")).tanh()
    both = torch.cat([a, b, x, torch.ones_like(x)], 1).transpose(2, 3)
    return F.interpolate(own[2](both), scale_factor=1.5, mode="bilinear").relu()


def gated(own, x):
    y = own[0](x)
    y = y * y.sigmoid()
    return y * own[1](y.mean((2, 3), keepdim=True)).sigmoid()


def extremes(own, x):
    a, b = own[0](x).chunk(2, 1)
    mixed = torch.maximum(a, b) - torch.minimum(a, torch.tensor(0.1))
    return torch.cat([mixed.amax(3), mixed.abs().max(2).values, F.adaptive_max_pool2d(a, 2).flatten(2)], 2)


def products(own, x):
    y = own[0].weight @ x.flatten(1, 2)
    return 1 - (y / 3).relu() @ own[1].weight


def shared(own, x):
    """One convolution and one batch norm serve twice, and a ReLU's input is read again after it."""
    y = own[1](own[0](x))
    z = own[1](own[0](F.max_pool2d(y.relu(), 3, 1, 1) - y))
    return F.max_pool2d(F.pad(z, (1, 0, 0, 1), value=-torch.inf), 2, ceil_mode=True).flatten(1).relu()


NETWORKS = {
    "dense": lambda: chain(nn.Flatten(), nn.Linear(128, 16), nn.ReLU(), nn.Linear(16, 12), nn.ReLU()),
    "strides": lambda: chain(
        conv(stride=2, padding=2),
        nn.ReLU(),
        conv(4, 4, (2, 3), dilation=(2, 1), groups=2, padding=(0, 1)),
        nn.PReLU(4),
        nn.ZeroPad2d((1, 0, -1, 2)),
        conv(4, 3, 2, stride=(1, 2)),
        nn.LeakyReLU(0.2),
    ),
    "pools": lambda: chain(
        conv(padding=1),
        nn.MaxPool2d(2),
        nn.ReLU(),
        conv(4, 4, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(16, 8),
        nn.ReLU(),
    ),
    "overlapping pools": lambda: chain(
        conv(padding=1),
        nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        conv(4, 4, 1),
        nn.Hardtanh(0, 0.3),
        nn.MaxPool2d(2, 1, dilation=2),
        conv(4, 4, 1),
        nn.ReLU(),
    ),
    "averages": lambda: chain(
        conv(), nn.ELU(), nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False), conv(4, 4, 2), nn.Softplus()
    ),
    "smooth": lambda: chain(conv(), nn.GELU(), conv(4, 2), nn.Hardswish(), conv(2, 2), nn.Sigmoid()),
    "signals": lambda: chain(
        nn.Flatten(2),
        nn.Conv1d(2, 3, 5, 2, 1),
        nn.BatchNorm1d(3),
        nn.ReLU6(),
        nn.MaxPool1d(2),
        nn.Conv1d(3, 3, 3),
        nn.Dropout(),
        nn.Mish(),
        nn.AvgPool1d(2),
    ),
    "residual": lambda: Net(
        residual,
        conv(padding=1),
        nn.BatchNorm2d(4),
        conv(4, 6, stride=2, padding=1),
        conv(6, 6, 1),
        conv(6, 6, padding=1),
    ),
    "shared": lambda: Net(shared, conv(2, 2, padding=1), nn.BatchNorm2d(2)),
    "overwriting": lambda: Net(overwriting, conv()),
    "branches": lambda: Net(branches, conv(2, 2, 1), conv(2, 2), conv(8, 2, stride=2)),
    "gated": lambda: Net(gated, conv(), conv(4, 4, 1)),
    "extremes": lambda: Net(extremes, conv()),
    "products": lambda: Net(products, nn.Linear(16, 5), nn.Linear(4, 8)),
}


def network(make, seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        built = make().eval()
        built(torch.rand(2, *SHAPE))
        for name, value in built.state_dict().items():
            if name.endswith("running_var"):
                value.uniform_(0.5, 2)
            elif value.is_floating_point() and value.ndim == 1:
                value.normal_(0, 0.3)
            elif value.is_floating_point():
                value.mul_(2.5)
    return built.requires_grad_(False)


def classifier(make, seed=0):
    return Classifier(network(make, seed), SHAPE, "abc", mean=(0.4, 0.5), std=(0.3, 0.6)).eval()


def images(count, seed=0):
    """Some pixels lie on the bounds, as real ones do."""
    return (1.4 * torch.rand(count, *SHAPE, generator=torch.Generator().manual_seed(seed)) - 0.2).clamp(0, 1)


def steepest(x, slopes, norm, eps):
    """For each row of slopes, a point in the ball and the box that goes far along it."""
    slopes = slopes * torch.where(slopes > 0, x < 1, x > 0)
    if norm == "inf":
        step = slopes.sign()
    elif norm == "2":
        step = F.normalize(slopes.flatten(1), dim=1, eps=1e-30).view_as(slopes)
    else:
        step = F.one_hot(slopes.flatten(1).abs().argmax(1), x.numel()).view_as(slopes) * slopes.sign()
    return (x + eps * step).clamp(0, 1)
