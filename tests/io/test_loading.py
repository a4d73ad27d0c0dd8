"""Damaged, foreign and inconsistent files get a ValueError before compiled code sees them."""

import io
import json
import pickle
import tracemalloc
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from specimens import NEW_ROWS

import conjugrad as cg

MODELS = Path(__file__).parents[1] / "models"
KINDS = ["network", "regressor", "classifier"]
ABSENT = object()


def contents(kind):
    """A sound file's metadata and arrays, as one dict."""
    with np.load(MODELS / f"{kind}.npz") as file:
        arrays = dict(file)
    return json.loads(arrays.pop("metadata").tobytes()) | arrays


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def header(shape, descr="<f8"):
    fields = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), fields)
    return stream.getvalue()


def text(data):
    return np.frombuffer(data, np.uint8)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


@pytest.fixture
def altered(path):
    """Writes a fixture with changes. Bytes stand for a whole .npy entry."""

    def altered(base, compression=zipfile.ZIP_STORED, /, **changes):
        fields = {k: v for k, v in (contents(base) | changes).items() if v is not ABSENT}
        entries = {k: fields.pop(k) for k, v in [*fields.items()] if type(v) in (np.ndarray, bytes)}
        entries.setdefault("metadata", text(json.dumps(fields).encode()))
        with zipfile.ZipFile(path, "w", compression) as file:
            for name, entry in entries.items():
                file.writestr(f"{name}.npy", entry if type(entry) is bytes else npy(entry))
        return path

    return altered


def refuse(path, cause):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"(?s)^Cannot load .*model.npz.*: .*{cause}"):
            cg.load(path)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@pytest.fixture(autouse=True, scope="module")
def import_before_measuring_memory():
    cg.load(MODELS / "regressor.npz")


@pytest.mark.parametrize("data", [b"", b"x,y\n1,2\n", pickle.dumps([1]), npy(np.ones(3))], ids=len)
def test_foreign_file(data, path):
    path.write_bytes(data)
    refuse(path, "not a saved conjugrad model")


def test_foreign_npz(path):
    np.savez(path, weights=np.ones(3))
    refuse(path, "not a saved conjugrad model")


def test_truncated_file(path):
    data = (MODELS / "network.npz").read_bytes()
    for length in [*range(0, len(data), 37), len(data) - 1]:
        path.write_bytes(data[:length])
        refuse(path, "truncated")


def test_a_changed_byte_is_refused_or_harmless(path):
    data = (MODELS / "network.npz").read_bytes()
    weights = cg.load(MODELS / "network.npz").weights
    for at in range(0, len(data), 3):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :])
        with suppress(ValueError):
            assert_array_equal(cg.load(path).weights, weights)


def test_zip_bomb(altered):
    bomb = np.zeros((100_000, contents("network")["weights"].size))
    refuse(altered("network", zipfile.ZIP_DEFLATED, weights=bomb), "declares .* bytes")
    refuse(altered("network", zipfile.ZIP_BZIP2), "unsupported method")


def test_zip_bomb_that_hides_its_size(altered):
    path = altered("network", zipfile.ZIP_DEFLATED, metadata=text(bytes(20_000_000)))
    data = bytearray(path.read_bytes())
    size_field = data.rindex(b"PK\x01\x02") + 24
    data[size_field : size_field + 4] = (1000).to_bytes(4, "little")
    path.write_bytes(data)
    refuse(path, "damaged")


def test_two_entries_of_one_name(altered):
    path = altered("network")
    with zipfile.ZipFile(path, "a") as file, pytest.warns(UserWarning, match="Duplicate"):
        file.writestr("weights.npy", b"")
    refuse(path, "same name")


def column(**changes):
    first, *rest = contents("regressor")["columns"]
    return [first | changes, *rest]


@pytest.mark.parametrize(
    ("kind", "changes", "cause"),
    [
        ("network", {"version": 3, "kind": "Future"}, "version 3, is newer.*Upgrade"),
        ("network", {"version": 0}, "no format version 0"),
        ("network", {"format": "other"}, "not a saved conjugrad model"),
        ("network", {"metadata": text(b"[" * 100_000)}, "not JSON"),
        ("network", {"metadata": text(b"[]")}, "JSON object"),
        ("network", {"kind": "system"}, "not a kind of model"),
        ("network", {"layer_sizes": [2, 10**9, 10**9, 2]}, "'weights' has shape"),
        ("network", {"layer_sizes": [2, 10**400, 2]}, "layer sizes"),
        ("network", {"layer_sizes": [2, 0, 2]}, "layer sizes"),
        ("network", {"layer_sizes": [1] * 5000}, "layer sizes"),
        ("network", {"activation": "gelu"}, "activation must be"),
        ("network", {"init": "zeros"}, "init must be one of"),
        ("network", {"weights": header((10**12, 17))}, "declares shape"),
        ("network", {"weights": header((-1, 17))}, "'weights' has shape"),
        ("network", {"weights": np.array([print])}, "dtype object"),
        ("network", {"weights": b"\x93NUMPY\x01\x00\x04\x00{'(("}, "damaged"),
        ("network", {"weights": np.ones((0, 17))}, "no network"),
        ("network", {"weights": np.ones((2, 17))}, "one row"),
        ("network", {"x_offset": np.ones(2)}, "cannot have scaling"),
        ("network", {"noise": np.ones(2)}, "unexpected"),
        ("regressor", {"x_scale": np.zeros(6)}, "positive"),
        ("regressor", {"x_scale": np.full(6, 5e-324)}, "positive"),
        ("regressor", {"x_knee": -np.ones(6)}, "negative"),
        ("regressor", {"y_scale": np.zeros(2)}, "positive"),
        ("regressor", {"noise": -np.ones(2)}, "negative"),
        ("regressor", {"leverage_root": np.ones((0, 4))}, "empty"),
        ("regressor", {"output": "softmax"}, "cannot have the output"),
        ("regressor", {"is_vector": True}, "is_vector"),
        ("regressor", {"feature_names": ["a"]}, "name each column"),
        ("regressor", {"columns": [], "feature_names": None}, "columns give 0 inputs"),
        ("regressor", {"columns": column(categories=["a", "b"])}, "columns give 5 inputs"),
        ("regressor", {"columns": column(categories=["a", "a", "b"])}, "distinct"),
        ("regressor", {"columns": column(categories=[1, 2, 3])}, "cannot hold 1"),
        ("regressor", {"columns": column(fill=np.nan)}, "finite"),
        ("regressor", {"columns": column(fill=10**400)}, "finite"),
        ("regressor", {"options": {"predict": 1}}, "does not know the options"),
        ("regressor", {"options": {"alpha": {"eval": "1"}}}, "not a value"),
        ("regressor", {"options": {"alpha": {"array": ["a", "b"]}}}, "not a value"),
        ("regressor", {"status": "mro"}, "not a status"),
        ("classifier", {"classes": ["a", "b"]}, "2 classes need"),
        ("classifier", {"classes": ["b", "a", "c"]}, "in order"),
        ("classifier", {"classes": np.array([0, 1, np.nan])}, "in order"),
        ("classifier", {"classes": header((3,), "<U500000000")}, "declares shape"),
        ("classifier", {"classes": header((10**15,), "<U0")}, "cannot have dtype"),
        ("classifier", {"classes": header((3,), "<U1") + b"\xff" * 12}, "not valid text"),
        ("classifier", {"is_multilabel": True}, "count from 0"),
        ("classifier", {"y_scale": np.full(3, 2.0)}, "cannot scale"),
    ],
)
def test_the_cause_is_named(kind, changes, cause, altered):
    refuse(altered(kind, **changes), cause)


@pytest.mark.parametrize("kind", KINDS)
def test_every_field_is_checked(kind, altered):
    for name, value in contents(kind).items():
        if isinstance(value, np.ndarray):
            wrong = [value[None], value.astype(np.float32), value.astype(str)]
            if name != "validation_loss_curve":
                wrong += [ABSENT, value * np.nan]
            if not name.endswith("curve"):
                wrong += [value[..., 1:], np.append(value, value, axis=-1)]
        else:
            wrong = [ABSENT, [[]], {"": 0}, *{"loss": [], "alpha": [-1]}.get(name, [-1, 0.5])]
        for replacement in wrong:
            with pytest.raises(ValueError, match="Cannot load"):
                cg.load(altered(kind, **{name: replacement}))


def test_a_file_repacked_elsewhere_loads(altered):
    """Compressed, big-endian, in Fortran order, and from a release with fewer options."""
    arrays = {k: v for k, v in contents("regressor").items() if isinstance(v, np.ndarray)}
    swapped = {name: array.astype(">f8", order="F") for name, array in arrays.items()}
    model = cg.load(altered("regressor", zipfile.ZIP_DEFLATED, options={}, **swapped))
    expected = cg.load(MODELS / "regressor.npz").predict(NEW_ROWS, return_std=True)
    assert_array_equal(model.predict(NEW_ROWS, return_std=True), expected)
    assert model.get_params() == cg.MLPRegressor().get_params()
