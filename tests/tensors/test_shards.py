import json
import shutil

import numpy as np
import pytest

import gpureduce as gr
from gpureduce.tensors import open_tensors
from tests.tensors.support import write_gguf, write_shards

WHOLE = [("h.1", 1), ("h.2", 2), ("h.10", 10)]


@pytest.fixture
def index(tmp_path):
    return write_shards(tmp_path / "model")


def values(path):
    return [(name, tensor.numpy().item()) for name, tensor in open_tensors(path).items()]


def test_a_checkpoint_opens_by_its_index_or_its_folder(index):
    assert values(index) == values(index.parent) == WHOLE
    index.unlink()
    assert values(index.parent) == WHOLE


def test_the_index_decides_which_files_belong(index):
    folder = index.parent
    shutil.copy(folder / "model-00002-of-00002.safetensors", folder / "consolidated.safetensors")
    (folder / "pytorch_model.bin.index.json").write_text('{"weight_map": {"h.1": "a.bin"}}')
    assert values(folder) == WHOLE
    shutil.copy(index, other := folder / "model.safetensors.index.fp16.json")
    with pytest.raises(gr.ReduceError, match=r"several checkpoints; open one of .*fp16"):
        open_tensors(folder)
    index.unlink()
    other.unlink()
    with pytest.raises(gr.ReduceError, match=r"several checkpoints.*'h\.2'"):
        open_tensors(folder)


@pytest.mark.parametrize("has_index", [True, False])
def test_a_missing_shard_is_named(index, has_index):
    index.with_name("model-00002-of-00002.safetensors").unlink()
    if not has_index:
        index.unlink()
    with pytest.raises(gr.ReduceError, match="1 of 2 shards missing: model-00002-of-00002"):
        open_tensors(index.parent)


@pytest.mark.parametrize("first", [0, 1])
def test_gguf_shards(tmp_path, first):
    for k, name in enumerate("ab"):
        write_gguf(tmp_path / f"m-{first + k:05}-of-00002.gguf", {name: np.float32([k])})
    assert values(tmp_path) == [("a", 0), ("b", 1)]


@pytest.mark.parametrize(
    "text, cause",
    [
        ('{"weight_map": {', "truncated"),
        ('{"hidden_size": 768}', "not a checkpoint's index"),
        ("[]", "not a checkpoint's index"),
        (json.dumps({"weight_map": {"x": "model-00001-of-00002.safetensors"}}), "'x'.*lacks it"),
        (json.dumps({"weight_map": {"x": "model.bin"}}), "never from pickles"),
    ],
)
def test_a_bad_index_is_refused(index, text, cause):
    index.with_name("model.bin").touch()
    index.write_text(text)
    with pytest.raises(gr.ReduceError, match=cause):
        open_tensors(index)


def test_a_folder_that_is_empty_or_missing(tmp_path):
    with pytest.raises(gr.ReduceError, match=r"holds no \.safetensors"):
        open_tensors(tmp_path)
    with pytest.raises(gr.ReduceError, match="no such file or folder"):
        open_tensors(tmp_path / "model")
