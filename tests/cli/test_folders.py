from pathlib import Path

import numpy as np
from PIL import Image

from tests.tensors.support import write_shards


def test_a_folder_gives_its_files_in_order_and_names_what_is_skipped(command):
    Path("scans/older").mkdir(parents=True)
    for number in 10, 2:
        Image.new("L", (2, 2), number).save(f"scans/{number}.PNG")
    np.save("scans/loss.npy", np.float32([7]))
    Path("scans/notes.txt").write_text("1 2 3")
    Path("scans/._2.PNG").write_text("what macOS leaves beside a file")
    outcome = command("stats", "--json", "scans")
    assert [(Path(row["file"]).name, row["max"]) for row in outcome.json] == [
        ("2.PNG", 2),
        ("10.PNG", 10),
        ("loss.npy", 7),
    ]
    assert outcome.status == 0
    assert outcome.errors == [
        "gpureduce: scans: skipped folders and other kinds of file: notes.txt, older/"
    ]


def test_a_sharded_checkpoint_is_one_table_by_its_folder_or_its_index(command):
    index = write_shards(Path("model"))
    by_folder = command("stats", "model")
    assert (by_folder.status, by_folder.errors) == (0, [])
    assert by_folder == command("stats", str(index))
    rows = [line.split() for line in by_folder.out.splitlines()[3:]]
    assert [(row[0], row[4]) for row in rows] == [("h.1", "1"), ("h.2", "2"), ("h.10", "10")]


def test_a_missing_shard_is_named_and_the_others_are_done(command):
    write_shards(Path("model"))
    Path("model/model-00001-of-00002.safetensors").unlink()
    outcome = command("stats", "--json", "model")
    assert (outcome.status, [row["name"] for row in outcome.json]) == (1, ["h.2"])
    assert outcome.errors[0].endswith("1 of 2 shards missing: model-00001-of-00002.safetensors")
