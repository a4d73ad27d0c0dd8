"""What a saved model brings back, and what saving does to the file system."""

import copy
import json
import os
import stat
import subprocess
import sys
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from specimens import NAMES, SMALL, TABLE, THIRDS, X, outputs, specimen, y

import conjugrad as cg

MODELS = Path(__file__).parents[1] / "models"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


@pytest.fixture
def reload(path):
    def reload(model):
        model.save(path)
        return cg.load(path)

    return reload


def assert_same(found, expected):
    """Equal in type and value, all the way down."""
    assert type(found) is type(expected)
    if isinstance(expected, np.ndarray):
        assert_array_equal(found, expected, strict=True)
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif hasattr(expected, "__dataclass_fields__"):
        for name in expected.__dataclass_fields__:
            assert_same(getattr(found, name), getattr(expected, name))
    else:
        assert found == expected


@pytest.mark.parametrize("name", NAMES)
def test_everything_comes_back(name, reload):
    case = specimen(name)
    loaded = reload(case.model)
    assert type(loaded) is type(case.model)
    assert vars(loaded).keys() == vars(case.model).keys()
    for attribute, value in vars(case.model).items():
        assert_same(getattr(loaded, attribute), value)
    for method in ("predict", "predict_proba", "jacobian"):
        if hasattr(loaded, method):
            assert_same(getattr(loaded, method)(case.X), getattr(case.model, method)(case.X))
    if isinstance(loaded, cg.MLPRegressor):
        assert_same(*(m.predict(case.X, return_std=True) for m in (loaded, case.model)))
        assert_same(*(m.predict_interval(case.X) for m in (loaded, case.model)))
    assert loaded.to_c() == case.model.to_c()


def test_training_goes_on_as_if_never_saved(reload):
    model = copy.deepcopy(specimen("binary").model).set_params(warm_start=True)
    first, second = (m.fit(TABLE, y > 0.4) for m in (reload(model), model))
    assert_same(first.coefs_, second.coefs_)
    assert first.loss_curve_ == second.loss_curve_
    net = copy.deepcopy(specimen("network").model)
    assert_same(*(cg.train(n, X, X, max_iter=5).x for n in (reload(net), net)))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["", "a\0", "雪\ud800"], object),
        np.array(["a", "bb", "雪"]),
        np.array([False, True, True]),
        np.array([-1, 0, 7], np.int8),
        np.array([0, 1, 2**63 + 1], np.uint64),
        np.array([1, 2, 5], np.float32),
        np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "M8[D]"),
        np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "M8[us]"),
        np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "M8[ns]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_dtype(labels, reload):
    model = cg.MLPClassifier(class_weight={labels.tolist()[0]: 2}, **SMALL).fit(X, labels[THIRDS])
    loaded = reload(model)
    assert_same(loaded.classes_, model.classes_)
    assert_same(loaded.predict(X), model.predict(X))
    assert loaded.class_weight == model.class_weight


KEYS = [1, "1", 2.5, False, None, b"\xff", (1, "a"), np.int8(3), np.str_("b"), Decimal("0.1")]
KEYS += [date(2020, 1, 2), datetime(2020, 1, 2, 3), timedelta(1, 2, 3), pd.Timestamp("2021")]
KEYS += [np.datetime64("2022-01-01T00:00:00.000000001"), np.timedelta64(500, "ms")]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden_layer_sizes", (3, np.int64(4))),
        ("hidden_layer_sizes", [3, 4]),
        ("hidden_layer_sizes", range(4, 2, -1)),
        ("hidden_layer_sizes", np.array([3, 4])),
        ("alpha", np.float32(0.1)),
        ("alpha", Fraction(1, 3)),
        ("max_time", np.inf),
        ("warm_start", np.True_),
        ("random_state", np.uint64(2**63)),
        ("random_state", 2**100),
        ("class_weight", {key: np.float64(i) for i, key in enumerate(KEYS)}),
        ("class_weight", {"tuple": 2}),
    ],
)
def test_options_come_back_equal(name, value, reload):
    found = getattr(reload(copy.copy(specimen("binary").model).set_params(**{name: value})), name)
    assert np.all(found == value)
    assert isinstance(value, np.generic) or type(found) is type(value)


@pytest.mark.parametrize("random_state", [np.random.default_rng(0), np.random.RandomState(0)])
def test_live_objects_are_saved_as_none(random_state, reload):
    model = copy.copy(specimen("regressor").model)
    loaded = reload(model.set_params(callback=print, random_state=random_state))
    assert (loaded.callback, loaded.random_state) == (None, None)
    assert (model.callback, model.random_state) == (print, random_state)


def test_a_subclass_is_saved_as_its_base(reload):
    class Tiny(cg.MLPRegressor):
        def __init__(self, width=2):
            super().__init__((width,), max_iter=3)
            self.width = width

    loaded = reload(Tiny().fit(X, y))
    assert (type(loaded), loaded.hidden_layer_sizes) == (cg.MLPRegressor, (2,))


@pytest.mark.parametrize("name", ["network", "regressor", "classifier"])
def test_files_of_format_1_still_open(name):
    """The files are never made again: they stand for those that users hold."""
    record = json.loads((MODELS / "expected.json").read_text())[name]
    model = cg.load(MODELS / f"{name}.npz")
    inputs = record["X"] if name == "network" else pd.DataFrame(record["X"], columns=TABLE.columns)
    assert_allclose(outputs(model, inputs), record["outputs"], rtol=1e-11)
    if name == "regressor":
        assert_allclose(model.predict(inputs, return_std=True)[1], record["std"], rtol=1e-9)
    if name == "classifier":
        assert model.predict(inputs).tolist() == record["labels"]
    for option, value in record["options"].items():
        assert repr(getattr(model, option)) == value


def test_numpy_alone_reads_the_file(path):
    specimen("multiclass").model.save(path)
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    metadata = json.loads(arrays["metadata"].tobytes())
    assert (metadata["format"], metadata["version"]) == ("conjugrad", 2)
    assert metadata["classes"] == ["low", "mid", "top"]


def test_imports_stay_light(tmp_path):
    script = """if True:
        import sys, conjugrad as cg
        cg.Network([2, 1]).save("net")
        net = cg.load("net")
        net.to_c(), cg.plot
        assert not {"sklearn", "onnx", "matplotlib", "narwhals"} & sys.modules.keys()
        net.to_onnx()
        assert "sklearn" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("name", ["model", "model.bin", "m" * 255])
def test_saves_exactly_at_the_path(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    specimen("network").model.save(name)
    assert os.listdir() == [name]
    cg.load(name)


@posix_only
def test_keeps_permissions_and_follows_a_link(path):
    before = os.umask(0o027)
    try:
        cg.Network([1, 1]).save(path)
    finally:
        os.umask(before)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    path.chmod(0o604)
    link = path.with_name("link")
    link.symlink_to(path.name)
    cg.Network([2, 1]).save(link)
    assert link.is_symlink()
    assert (cg.load(path).layer_sizes, stat.S_IMODE(path.stat().st_mode)) == ((2, 1), 0o604)


@posix_only
def test_refuses_paths_that_are_not_files(path):
    net = specimen("network").model
    with pytest.raises(IsADirectoryError):
        net.save(path.parent)
    with pytest.raises(FileNotFoundError, match="absent/model"):
        net.save(path.parent / "absent" / "model")
    with pytest.raises(FileNotFoundError):
        cg.load(path)
    os.mkfifo(path)
    with pytest.raises(ValueError, match="not a regular file"):
        net.save(path)
    assert path.is_fifo()


@pytest.fixture
def occupied(path):
    """A path whose file, and whose directory, the test must leave as they are."""
    path.write_bytes(b"precious")
    yield path
    assert path.read_bytes() == b"precious"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("error", [OSError("No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", ["numpy.lib.format.write_array", "os.fsync", "os.replace"])
def test_a_failed_save_damages_nothing(step, error, occupied, monkeypatch):
    def fail(*args, **kwargs):
        raise error

    monkeypatch.setattr(step, fail)
    with pytest.raises(type(error)):
        specimen("network").model.save(occupied)


def test_a_read_only_file_is_not_replaced(occupied, monkeypatch):
    occupied.chmod(0o444)
    if os.access(occupied, os.W_OK):
        # Root may write to any file, so give the answer that other users get.
        monkeypatch.setattr(os, "access", lambda path, mode: False)
    with pytest.raises(PermissionError):
        specimen("network").model.save(occupied)


def test_a_model_that_would_not_load_is_not_saved(occupied):
    with pytest.raises(NotFittedError):
        cg.MLPRegressor().save(occupied)
    model = copy.copy(specimen("multiclass").model)
    model.classes_ = model.classes_[:2]
    with pytest.raises(ValueError, match="Cannot save this model: 2 classes"):
        model.save(occupied)
    with pytest.raises(ValueError, match="option alpha"):
        model.set_params(alpha=object()).save(occupied)
