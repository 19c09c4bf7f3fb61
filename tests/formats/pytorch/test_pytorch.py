import subprocess
import sys
from operator import attrgetter

import numpy as np
import pytest

from nnalg import Aff, Id, Leaf, Mxm, NnalgError, Pwr, from_torch, to_torch
from tests.formats.models import random_leaf


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    module.manual_seed(0)
    return module


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid", "leaky_relu", "softplus"])
def test_both_ways(activation, torch):
    net, x = random_leaf(activation), 10 * torch.randn(200, 2, dtype=torch.float64)
    np.testing.assert_allclose(to_torch(net)(x).detach(), net(x.numpy()), atol=1e-12, rtol=0)
    single = to_torch(net, dtype=torch.float32)(x.float())
    np.testing.assert_allclose(single.detach(), net(x.numpy()), atol=1e-3)
    assert from_torch(to_torch(net)) == net


def test_the_weights_are_checked(torch):
    x = torch.linspace(-1, 1, 21, dtype=torch.float64)[:, None]
    assert (to_torch(Pwr(3, 3, 0.01))(x) - x**3).abs().max() < 0.01
    for net, message in [(Pwr(2, 2.1, 0.01), "something else"), (Pwr(2), "value for eps, q")]:
        with pytest.raises(NnalgError, match=message):
            to_torch(net)
    for net, message in [(1j * Id(), "complex"), (Mxm(100_000), "Too many bytes")]:
        with pytest.raises(NnalgError, match=message):
            to_torch(net)


def test_training_leaves_the_network_and_the_random_stream_alone(torch):
    net, state = Aff(np.ones((1, 1)), np.ones(1)), torch.get_rng_state()
    module = to_torch(net)
    assert torch.equal(state, torch.get_rng_state())
    module(torch.ones(1, dtype=torch.float64)).backward()
    torch.optim.SGD(module.parameters(), lr=1).step()
    assert (net(1), from_torch(module)(1)) == (2, 0)


def test_reads_nested_and_unusual_sequences(torch):
    nn = torch.nn
    shared = nn.Tanh()
    module = nn.Sequential(
        *(nn.Flatten(), shared, nn.Linear(3, 4, bias=False), nn.Linear(4, 4), nn.Dropout()),
        nn.Sequential(nn.LeakyReLU(0.2), nn.utils.parametrizations.weight_norm(nn.Linear(4, 2))),
        shared,
    )
    x = torch.randn(30, 3)
    np.testing.assert_allclose(from_torch(module)(x.numpy()), module.eval()(x).detach(), atol=1e-6)
    half = nn.Linear(2, 1, dtype=torch.bfloat16)
    assert from_torch(half) == Leaf(
        [(half.weight.detach().float().numpy(), np.array(half.bias.item()))]
    )


def test_batch_normalisation_uses_its_running_statistics(torch):
    nn = torch.nn
    module = nn.Sequential(
        nn.BatchNorm1d(3, affine=False), nn.Linear(3, 4), nn.BatchNorm1d(4, eps=0.1), nn.ReLU()
    ).double()
    for parameter in module[2].parameters():
        nn.init.normal_(parameter)
    module(x := 5 + 3 * torch.randn(30, 3, dtype=torch.float64))
    np.testing.assert_allclose(from_torch(module)(x.numpy()), module.eval()(x).detach(), atol=1e-13)


def test_refuses_what_it_would_misread(torch):
    nn = torch.nn

    class Called(nn.Linear):
        def __call__(self, x):
            return 2 * super().__call__(x)

    class AlwaysDropping(nn.Dropout):
        def train(self, mode=True):
            return self

    class Noisy(nn.Module):
        def forward(self, weight):
            return weight + torch.rand_like(weight)

    hooked = nn.Linear(2, 2)
    hooked.register_forward_hook(lambda module, inputs, output: 2 * output)
    shifted, borrowing = nn.Linear(2, 2), nn.Linear(2, 2)
    shifted.register_forward_pre_hook(lambda module, inputs: inputs[0] + 1)
    borrowing.forward = nn.Linear(2, 2).forward
    noisy = nn.utils.parametrize.register_parametrization(nn.Linear(2, 2), "weight", Noisy())
    for module, message in [
        (Called(2, 2), "its own __call__"),
        (nn.Sequential(nn.ReLU(), Called(2, 2)), r"module\[1\], a Called"),
        (borrowing, "its own forward"),
        (shifted, "hook"),
        (noisy, "from call to call"),
        (nn.Sequential(nn.Linear(2, 2), AlwaysDropping()), "training mode"),
        (nn.Sequential(nn.Linear(2, 2), nn.BatchNorm2d(2)), "a BatchNorm2d"),
        (nn.Sequential(nn.Linear(2, 2), nn.GELU()), r"module\[1\], a GELU"),
        (nn.Sequential(nn.Linear(2, 2), nn.Softplus(threshold=5)), "threshold from 20"),
        (nn.Sequential(nn.Linear(2, 2), nn.Linear(3, 1)), "Dimensions 3 and 2"),
        (nn.Linear(2, 2, device="meta"), "no weights"),
        (hooked, "hook"),
        (nn.LazyLinear(2), "Run the model once"),
        (nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2, track_running_stats=False)), "batch"),
        (nn.ReLU(), "no Linear"),
        ({"weight": 1}, "takes a torch.nn.Sequential"),
    ]:
        with pytest.raises(NnalgError, match=message):
            from_torch(module)


@pytest.mark.parametrize("register", ["forward_hook", "forward_pre_hook"])
def test_a_global_hook_is_refused(register, torch):
    handle = getattr(torch.nn.modules.module, f"register_module_{register}")(lambda *_: None)
    with handle, pytest.raises(NnalgError, match="global forward hook"):
        from_torch(torch.nn.Linear(2, 2))


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")
@pytest.mark.parametrize(
    "wrapper",
    [
        *("parametrizations.spectral_norm", "parametrizations.orthogonal"),
        *("parametrizations.weight_norm", "spectral_norm", "weight_norm", "prune"),
    ],
)
def test_computed_weights_are_those_of_eval_mode_and_the_model_stays(wrapper, torch):
    nn, prune = torch.nn, pytest.importorskip("torch.nn.utils.prune")
    layer, x = nn.Linear(5, 5), torch.randn(20, 5)
    if wrapper == "prune":
        prune.l1_unstructured(layer, "weight", 9)
    else:
        attrgetter(wrapper)(nn.utils)(layer)
    module = nn.Sequential(layer, nn.ReLU(), nn.Linear(5, 2))
    module(x).sum().backward()
    torch.optim.SGD(module.parameters(), lr=0.1).step()  # What was computed before is stale.
    before = {name: tensor.clone() for name, tensor in module.state_dict().items()}
    random_state = torch.get_rng_state()
    net = from_torch(module)
    with nn.utils.parametrize.cached():
        assert from_torch(module) == net
    assert all(part.training for part in module.modules())
    assert all(torch.equal(before[name], tensor) for name, tensor in module.state_dict().items())
    assert torch.equal(random_state, torch.get_rng_state())
    np.testing.assert_allclose(net(x.numpy()), module.eval()(x).detach(), atol=1e-5)


def test_without_torch_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(NnalgError, match="pip install torch"):
        to_torch(Id())


def test_a_format_loads_only_its_own_library(tmp_path):
    script = (
        "import sys, nnalg; nnalg.save(nnalg.Id(), 'a.nnx'); nnalg.load('a.nnx'); nnalg.to_torch;"
        "print(sorted({'onnx', 'scipy', 'torch', 'z3'} & sys.modules.keys()))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout.strip() == b"[]"


def module_of(torch, forward):
    nn = torch.nn

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.half_way, self.up, self.down = nn.Linear(2, 3), nn.Linear(4, 6), nn.Linear(6, 4)
            self.bend = nn.PReLU(6)
            nn.init.normal_(self.bend.weight)

        def forward(self, x):
            return forward(self, x, torch, nn.functional)

    return Model()


def in_place(m, x, torch, F):
    y = z = m.down(F.relu(m.up(x), inplace=True))
    y += x
    x.abs_()
    return y.relu_() + 2 * z - x


def branches(m, x, torch, F):
    (a, b), (c, d) = x.split(2, 1), m.up(x).chunk(2, dim=-1)
    parts = [m.half_way(a).tanh() + c, torch.max(m.half_way(b), d), torch.ones(len(x), 1)]
    return torch.cat([*parts, torch.stack([x[:, 0], -x[:, 3]], dim=1)], 1)


def stale_view(m, x, torch, F):
    x[:, :2].relu_()
    return m.up(x)


FORWARDS = {
    "in place": in_place,
    "branches": branches,
    "clips": lambda m, x, torch, F: (
        F.relu6(9 * m.down(m.bend(m.up(x)))) + F.hardtanh(x) - x.clamp(max=0.2) + F.hardsigmoid(x)
    ),
    "smooth": lambda m, x, torch, F: 1 - F.softplus(m.up(x), beta=2) / 3 + F.logsigmoid(m.up(x)),
    "reductions": lambda m, x, torch, F: (
        m.up(x).max(1, keepdim=True).values - x.mean(-1, keepdim=True) + F.pad(x, (2, 1))
    ),
    "layout": lambda m, x, torch, F: m.half_way(x.view(x.size(0), 2, 2).mT).flatten(1),
    "reshaped input": lambda m, x, torch, F: m.up(x.view(-1, 4)),
    "slices alone": lambda m, x, torch, F: m.half_way(x[:, :2] + x[:, 2:4]),
}


@pytest.mark.parametrize("name", FORWARDS)
def test_a_forward_of_ones_own(name, torch):
    module, x = module_of(torch, FORWARDS[name]), 2 * torch.randn(30, 4)
    values = from_torch(module)(x.numpy())
    np.testing.assert_allclose(values, module(x).detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (stale_view, "changed in place"),
        (lambda m, x, torch, F: m.up(x - x.mean(0)), "mixes the samples"),
        (lambda m, x, torch, F: m.up(x.flip(0)), "mixes the samples"),
        (lambda m, x, torch, F: torch.cat([m.up(x)[1:], m.up(x)[:1]]), "mixes the samples"),
        (lambda m, x, torch, F: torch.cat([m.up(x), m.up(x).flip(0)], 1), "mixes the samples"),
        (lambda m, x, torch, F: m.up(x) / len(x), "size of the batch"),
        (lambda m, x, torch, F: m.up(x) + torch.randn(6), "random numbers"),
        (lambda m, x, torch, F: m.up(F.dropout(x)), "training mode"),
        (lambda m, x, torch, F: m.up(torch.where(x > 0, x, 1)), "jump"),
        (lambda m, x, torch, F: m.up(torch.where(x > 0, x, x / 5)), "write that step with relu"),
        (lambda m, x, torch, F: m.up(F.pad(x, (1, -1))), "negative padding"),
        (lambda m, x, torch, F: m.up(F.pad(x, (1, 0), "reflect")[:, 1:]), "mode 'reflect'"),
        (lambda m, x, torch, F: m.up(x * x), "product"),
        (lambda m, x, torch, F: m.up(x).softmax(1), "softmax.*logits"),
        (lambda m, x, torch, F: m.up(torch.from_numpy(x.numpy())), "out of PyTorch"),
        (lambda m, x, torch, F: m.up(torch.zeros(len(x), 4).add_(x)), "in place"),
        (lambda m, x, torch, F: m.up(x.half().float()), "rounds"),
        (lambda m, x, torch, F: (m.up(x), x), "returns a tuple"),
    ],
)
def test_a_forward_that_is_no_network(forward, message, torch):
    with pytest.raises(NnalgError, match=message):
        from_torch(module_of(torch, forward))


def test_a_width_that_trying_does_not_show(torch):
    module = module_of(torch, lambda m, x, torch, F: m.half_way(x[:, -2:]))
    with pytest.raises(NnalgError, match="Pass input_dim"):
        from_torch(module)
    assert from_torch(module, input_dim=5).layers == (5, 3)


def test_a_number_in_forward_has_the_type_of_the_model(torch):
    module = module_of(torch, lambda m, x, torch, F: m.up(x).clamp(0.3, 0.3))
    assert float(from_torch(module).exact([0] * 4)[0]) == float(np.float32(0.3))
    assert float(from_torch(module.double()).exact([0] * 4)[0]) == 0.3
