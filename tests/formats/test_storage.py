import os

import numpy as np
import onnx
import pytest
import sympy as sp

from nnalg import MC, Aff, Id, Leaf, Mxm, NnalgError, Phi, Pwr, Sne, Sqr, Tun, load, save
from tests.formats.models import random_leaf

SUFFIXES = [".nnx", ".onnx", ".npz"]
NETWORKS = [
    Pwr(3, 3, 0.01),
    Sne(1, 3.3, 0.1),
    Sqr(3, 0.1).scale_input(sp.sqrt(2)) / 3 - Tun(2) + 0.1,
    MC([[0, 1], [2, 0.1]], [1, 3], 5) & Mxm(2),
    Aff(0, 0),
    Aff([[1], [sp.Rational(1, 10**400)]], 0),
    Phi(2) @ random_leaf("softplus").output(1),
    random_leaf("cardioid", is_complex=True),
    1j * Id(),
]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("net", NETWORKS, ids=range(len(NETWORKS)))
def test_what_is_saved_loads_as_an_equal_network(net, suffix, tmp_path):
    save(net, path := tmp_path / f"my net é{suffix.upper()}")
    assert load(path) == net
    assert os.listdir(tmp_path) == [path.name]


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_float32_loads_as_the_weights_in_the_file(suffix, tmp_path):
    path = tmp_path / f"net{suffix}"
    save(Id() / 3, path, dtype="float32")
    assert load(path).exact(1) == sp.Rational(float(np.float32(1 / 3)))
    save(Phi(3), path, dtype="float32")
    assert load(path) == Phi(3)


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_large_leaves_are_not_repeated_as_text(suffix, tmp_path):
    net = Leaf([(np.random.default_rng(0).normal(size=(100, 100)), 0)])
    save(net, path := tmp_path / f"net{suffix}")
    assert load(path) == net
    assert path.stat().st_size < 8 * net.params + 2000


def test_symbols_go_to_nnx_only(tmp_path):
    net = sp.Symbol("c") * Pwr(sp.Symbol("n"))
    save(net, tmp_path / "net.nnx")
    assert load(tmp_path / "net.nnx") == net
    for suffix in SUFFIXES[1:]:
        with pytest.raises(NnalgError, match=r"value for c, eps, n, q.*\.nnx"):
            save(net, tmp_path / f"net{suffix}")


def test_text_that_would_not_load_is_not_saved(tmp_path):
    with pytest.raises(NnalgError, match="would not load"):
        save(Aff(sp.zeta(3), 0), tmp_path / "net.nnx")


def test_names(tmp_path):
    (path := tmp_path / "two.nnx").write_text("a = Id()\nb = Tun(3)\n")
    assert (load(path), load(path, "a")) == (Tun(3), Id())
    with pytest.raises(NnalgError, match="no names"):
        load(tmp_path / "net.npz", "a")


def test_a_failure_leaves_the_old_file_whole(tmp_path, monkeypatch):
    save(Id(), path := tmp_path / "net.npz")
    with pytest.raises(NnalgError, match="something else"):
        save(Phi(eps=1e-20), path)

    def disk_is_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_is_full)
    with pytest.raises(NnalgError, match="No space left"):
        save(Tun(3), path)
    assert load(path) == Id()
    assert os.listdir(tmp_path) == ["net.npz"]


def test_replacing_a_file_keeps_its_links_and_permissions(tmp_path):
    save(Id(), path := tmp_path / "net.nnx")
    path.chmod(0o600)
    (link := tmp_path / "link.nnx").symlink_to(path)
    save(Tun(3), link)
    assert (load(path), path.stat().st_mode & 0o777) == (Tun(3), 0o600)


def test_bad_paths(tmp_path):
    (tmp_path / "folder.nnx").mkdir()
    for action, message in [
        (lambda: save(Id(), tmp_path / "net.pt"), "must end in"),
        (lambda: save(Id(), tmp_path / "no" / "net.nnx"), "folder does not exist"),
        (lambda: save(Id(), tmp_path / "folder.nnx"), "it is a folder"),
        (lambda: save("net.nnx", Id()), "a network and then a path"),
        (lambda: load(None), "name of a file"),
        (lambda: load(tmp_path / "absent.onnx"), "No such file"),
    ]:
        with pytest.raises(NnalgError, match=message):
            action()


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_empty_cut_and_foreign_files(suffix, tmp_path):
    for other in SUFFIXES:
        save(Phi(2), tmp_path / f"net{other}")
    own = (path := tmp_path / f"net{suffix}").read_bytes()
    foreign = [(tmp_path / f"net{other}").read_bytes() for other in SUFFIXES if other != suffix]
    for data in [b"", own[:10], own[: len(own) // 2], own[:-1], *foreign]:
        path.write_bytes(data)
        with pytest.raises(NnalgError, match=rf"^[^\n]*net{suffix}[^\n]*$"):
            load(path)


def test_newer_versions_are_refused(tmp_path):
    (tmp_path / "net.nnx").write_text("# nnalg format 3\nnet = Id()\n")
    np.savez(tmp_path / "net.npz", nnalg_format=3)
    save(Id(), path := tmp_path / "net.onnx")
    onnx.helper.set_model_props(built := onnx.load(path), {"nnalg.format": "3"})
    onnx.save(built, path)
    for suffix in SUFFIXES:
        with pytest.raises(NnalgError, match=r"format version 3.*Upgrade nnalg"):
            load(tmp_path / f"net{suffix}")
