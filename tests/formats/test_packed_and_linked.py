"""Files as competitions and model hubs hand them out."""

import gzip

import onnx
import pytest

from nnalg import Leaf, Mxm, NnalgError, load, save
from nnalg.formats.vnnlib.properties import check
from nnalg.support import limits
from tests.formats.models import X, model, weights

PROPERTY = b"""(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real)
(assert (and (<= 0 X_0 1) (<= 0 X_1 1))) (assert (>= Y_0 2))"""


def test_gzipped_files(tmp_path):
    save(Mxm(2), plain := tmp_path / "net.onnx")
    (packed := tmp_path / "net.onnx.gz").write_bytes(gzip.compress(plain.read_bytes()))
    (claim := tmp_path / "p.vnnlib.gz").write_bytes(gzip.compress(PROPERTY))
    assert load(packed) == Mxm(2)
    assert check(load(packed), claim, 60).result == "unsat"
    for damaged in (packed.read_bytes()[:-9], plain.read_bytes()):
        packed.write_bytes(damaged)
        with pytest.raises(NnalgError, match="not a gzip file, or it is damaged"):
            load(packed)
    with pytest.raises(NnalgError, match="must end in"):
        save(Mxm(2), packed)


def test_the_limit_is_on_the_unpacked_data(tmp_path):
    (path := tmp_path / "p.vnnlib.gz").write_bytes(
        gzip.compress(PROPERTY + b" " * limits.PROPERTY_BYTES)
    )
    with pytest.raises(NnalgError, match=r"Too many bytes .* when unpacked"):
        check(Mxm(2), path, 60)


def test_a_model_and_its_data_may_be_links_into_one_folder(tmp_path):
    blobs, snapshot, other = (tmp_path / name for name in ("blobs", "snapshot", "other"))
    for folder in (blobs, snapshot, other):
        folder.mkdir()
    options = {"save_as_external_data": True, "location": "model.data", "size_threshold": 0}
    onnx.save(model([1, 3], ("MatMul", X, weights(3, 4))), blobs / "model.onnx", **options)
    for name, blob in (("model.onnx", "a1"), ("model.data", "b2")):
        (snapshot / name).symlink_to(f"../blobs/{(blobs / name).rename(blobs / blob).name}")
    assert load(snapshot / "model.onnx") == Leaf([(weights(3, 4).T, 0)])

    (snapshot / "model.data").unlink()
    (snapshot / "model.data").symlink_to((blobs / "b2").rename(other / "b2"))
    with pytest.raises(NnalgError, match="outside its own folder"):
        load(snapshot / "model.onnx")
