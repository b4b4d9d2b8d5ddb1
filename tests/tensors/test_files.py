import runpy
import sys
import tracemalloc
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import gpureduce as gr
from gpureduce.tensors import Split, open_tensors, split_dim
from tests.support import random_values
from tests.tensors.support import write_gguf

Quantised = gguf.GGMLQuantizationType


def write(path, arrays):
    match path.suffix.lower():
        case ".safetensors":
            save_file(arrays, path)
        case ".gguf":
            write_gguf(path, arrays)
        case ".npz":
            with path.open("wb") as file:
                np.savez_compressed(file, **arrays)
        case ".npy":
            with path.open("wb") as file:
                np.save(file, *arrays.values())
    return path


def assert_holds(tensor, array):
    assert (tensor.shape, tensor.dtype) == (array.shape, array.dtype)
    np.testing.assert_array_equal(tensor.numpy(), array, strict=True)


KINDS = ["npy", "npz", "safetensors", "gguf"]


@pytest.mark.parametrize("kind", [*KINDS, "NPY", "SafeTensors"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "i1", "i8"])
def test_a_file_gives_back_what_was_written(tmp_path, rng, kind, dtype):
    array = random_values(rng, dtype, (2, 3, 4))
    tensors = open_tensors(str(write(tmp_path / f"w.{kind}", {"w": array})))
    assert [(name, tensor.name) for name, tensor in tensors.items()] == [("w", "w")]
    assert_holds(tensors["w"], array)
    assert_holds(list(split_dim(tensors["w"], 1, Split({}, 1), Split({})))[1], array[:, 1:])


@pytest.mark.parametrize("kind", KINDS[:3])
@pytest.mark.parametrize("array", [np.array(2.5), np.zeros((0, 3), "u2"), np.array([True, False])])
def test_scalars_empty_and_boolean_tensors(tmp_path, kind, array):
    assert_holds(open_tensors(write(tmp_path / f"w.{kind}", {"w": array}))["w"], array)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_numpy_files_in_column_order_and_big_endian(tmp_path, kind):
    array = np.arange(6, dtype=">i4").reshape(2, 3).T
    assert_holds(open_tensors(write(tmp_path / f"w.{kind}", {"w": array}))["w"], array)


@pytest.mark.parametrize("kind", KINDS)
def test_opening_and_splitting_load_no_data(tmp_path, kind):
    path = write(tmp_path / f"w.{kind}", {"w": np.zeros((1024, 1024), np.float32)})
    tracemalloc.start()
    parts = list(split_dim(open_tensors(path)["w"], 0, Split({}), Split({})))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert parts[1].shape == (512, 1024)
    assert peak < 1 << 20


def test_safetensors_narrow_floats_and_the_order_of_layers(tmp_path, rng):
    values = rng.standard_normal((5, 3))
    arrays = {
        "h.10": values.astype(ml_dtypes.float8_e4m3fn),
        "h.2": values.astype(ml_dtypes.bfloat16),
        "h.1": values[1:].astype(ml_dtypes.float8_e5m2),
        "h.3": values > 0,
    }
    tensors = open_tensors(write(tmp_path / "m.safetensors", arrays))
    assert list(tensors) == ["h.1", "h.2", "h.3", "h.10"]
    assert_holds(tensors["h.2"], arrays["h.2"])
    for name in "h.1", "h.10":
        assert_holds(tensors[name], arrays[name].astype(np.float32))


@pytest.mark.parametrize("kind", [Quantised.Q8_0, Quantised.Q4_1, Quantised.BF16])
def test_gguf_is_dequantised_even_across_blocks(tmp_path, rng, kind):
    values = rng.standard_normal((3, 96)).astype(np.float32)
    (tensor,) = open_tensors(write(tmp_path / "m.gguf", {"w": (values, kind)})).values()
    assert repr(tensor).endswith("bfloat16[3, 96]>" if kind.name == "BF16" else f"{kind.name}>")
    decoded = gguf.dequantize(gguf.quantize(values, kind), kind).astype(tensor.dtype)
    np.testing.assert_allclose(tensor.numpy().astype(np.float32), values, atol=0.3)
    parts = split_dim(tensor, 1, Split({}, 5), Split({}, 60), Split({}))
    for part, expected in zip(parts, np.split(decoded, [5, 65], 1), strict=True):
        assert_holds(part, expected)


def test_big_endian_gguf(tmp_path):
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    write_gguf(tmp_path / "m.gguf", {"w": values.copy()}, endianess=gguf.GGUFEndian.BIG)
    assert np.array_equal(open_tensors(tmp_path / "m.gguf")["w"].numpy(), values)


@pytest.mark.parametrize("path", [None, 3, b"w.npy", ["w.npy"]])
def test_what_is_not_a_path_is_refused(path):
    with pytest.raises(gr.ReduceError, match="path, not"):
        open_tensors(path)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_nothing_is_unpickled(tmp_path, kind):
    path = write(tmp_path / f"w.{kind}", {"w": np.array([Touch(tmp_path / "touched")])})
    with pytest.raises(gr.ReduceError, match="pickled"):
        open_tensors(path)["w"].numpy()
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_or_missing_file_is_refused_when_opened(tmp_path, rng, kind):
    path = write(tmp_path / f"w.{kind}", {"w": random_values(rng, "f4", (8, 8))})
    whole = path.read_bytes()
    for length in range(0, len(whole), 13):
        path.write_bytes(whole[:length])
        with pytest.raises(gr.ReduceError, match="truncated"):
            open_tensors(path)
    with pytest.raises(FileNotFoundError):
        open_tensors(tmp_path / f"missing.{kind}")


def test_unknown_kinds_and_missing_libraries_are_named(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"unknown kind.*\.safetensors"):
        open_tensors(tmp_path / "model.pt")
    path = write(tmp_path / "w.gguf", {"w": np.zeros(8, np.float32)})
    monkeypatch.setitem(sys.modules, "gguf", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[tensors\]"'):
        open_tensors(path)


def test_the_attention_example_on_a_small_model_of_the_same_layout(
    tmp_path, rng, monkeypatch, capsys
):
    fused = [random_values(rng, "f4", (16, 48)) for _ in range(2)]
    fused[1][3:6, 20] = np.nan
    model = {f"h.{k}.attn.c_attn.weight": weight for k, weight in enumerate(fused)}
    model |= {"h.0.attn.c_attn.bias": fused[0][0], "h.0.attn.c_proj.weight": fused[0][:1]}
    example = Path(__file__).parents[2] / "examples" / "split_attention.py"
    monkeypatch.setattr(sys, "argv", ["", str(write(tmp_path / "model.safetensors", model))])
    runpy.run_path(str(example))
    assert [line.split() for line in capsys.readouterr().out.splitlines()[1:]] == [
        [
            f"h.{k}.attn.{name}_proj.weight",
            "(16,",
            "16)",
            f"{np.nanmax(abs(x)):.4f}",
            str(np.isnan(x).sum()),
        ]
        for k, weight in enumerate(fused)
        for name, x in zip("qkv", np.split(weight, 3, 1), strict=True)
    ]
