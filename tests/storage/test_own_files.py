"""planum replaces and deletes only what it wrote."""

import errno
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planum.core.errors import PlanumError
from planum.io.atomic import DRAFT, atomic, write_text
from planum.io.ledger import Occupied
from planum.storage.models import write_model
from planum.storage.outputs import claim

WRITTEN = ["qc.csv", "figures/scores.png", "folds/all/model.json", "maps/new.nii", "metrics.json"]
OTHERS = [
    "run.json",
    ".lock",
    ".draft-thesis.txt",
    "letters/.draft-0a1b2c3d-reply.txt",
    "figures/mine.png",
    "folds/my_split.csv",
    "notes.txt",
]


def run(folder, **identity):
    with claim(folder, **identity or {"settings": 1}):
        for name in WRITTEN:
            write_text(folder / name, "planum's")


def put(file, text="mine"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


@given(st.lists(st.sampled_from([*WRITTEN, *OTHERS, None, None, None]), max_size=6))
def test_a_file_that_the_user_writes_before_or_between_runs_survives(steps):
    with TemporaryDirectory() as place:
        folder, own = Path(place), set()
        for name in [*steps, None]:
            if name:
                own.add(put(folder / name))
                continue
            with suppress(Occupied):
                run(folder)
        assert all(file.read_text() == "mine" for file in own)


@pytest.mark.parametrize("name", ["run.json", "qc.csv", "model/weights.pt", "folds/fold-1.npz"])
def test_a_refused_folder_is_left_as_it_was_and_nobody_is_told_to_delete_it(tmp_path, name):
    put(tmp_path / name, '{"format": 1, "settings": 1}')
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(Occupied, match="Choose another output_dir") as refusal:
        run(tmp_path)
    assert "delete" not in str(refusal.value).replace(str(tmp_path), "")
    assert sorted(tmp_path.rglob("*")) == before


def test_a_run_may_share_a_folder_with_other_files_and_be_repeated(tmp_path):
    put(tmp_path / "notes.txt")
    run(tmp_path)
    put(tmp_path / "folds/my_split.csv")
    run(tmp_path)
    assert [file.name for file in (tmp_path / "folds").iterdir()] == ["my_split.csv"]
    with pytest.raises(Occupied, match=r"other settings\. Choose another output_dir\.$"):
        run(tmp_path, settings=2)


def test_an_emptied_folder_takes_another_run_whatever_finder_left_in_it(tmp_path):
    put(tmp_path / "figures/.DS_Store")
    (tmp_path / "model/files").mkdir(parents=True)
    run(tmp_path)
    assert (tmp_path / "figures/scores.png").exists()


@pytest.mark.parametrize("name", ["qc.csv", "figures/scores.png"])
def test_an_annotated_result_stops_a_repeat_before_any_work(tmp_path, name):
    run(tmp_path)
    put(tmp_path / name)
    with pytest.raises(Occupied, match="changed since"), claim(tmp_path, settings=1):
        pytest.fail("The work began.")


def test_a_link_whose_file_is_elsewhere_is_kept(tmp_path):
    (tmp_path / "qc.csv").symlink_to("annex/not-fetched")
    with pytest.raises(Occupied):
        run(tmp_path)
    assert (tmp_path / "qc.csv").is_symlink()


def test_a_killed_runs_drafts_go_and_those_of_a_run_below_it_stay(tmp_path):
    run(tmp_path)
    ours = [put(tmp_path / place / f"{DRAFT}1-a.csv") for place in (".", "figures", "maps")]
    others = put(tmp_path / "second" / f"{DRAFT}1-a.csv")
    run(tmp_path)
    assert others.exists() and not any(draft.exists() for draft in ours)


def test_a_model_replaces_an_earlier_one_but_not_another_programs(tmp_path):
    for value in (1, 2):
        write_model(tmp_path / "ours", "inverter", {"value": value})
    theirs = put(tmp_path / "whisper/model.safetensors")
    with pytest.raises(PlanumError, match="would be replaced"):
        write_model(theirs.parent, "inverter", {})
    assert theirs.read_text() == "mine"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
def test_a_full_disk_shows_through_a_librarys_own_error(tmp_path):
    with pytest.raises(OSError) as fault, atomic(tmp_path / "a.pdf") as draft:
        draft.symlink_to("/dev/full")
        raise RuntimeError("unexpected position")
    assert fault.value.errno == errno.ENOSPC
    assert not list(tmp_path.iterdir())
