from pathlib import Path

import nbformat
import pytest

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def beats_chance(names):
    main = names["result"].metrics["systems"][names["result"].metrics["main"]]
    return main["sample"]["uar"] > names["result"].metrics["chance"]


CLAIMS = {
    "interview_study": beats_chance,
    "brain_study": beats_chance,
    "layers": lambda names: names["loss"] < 0.1,
}


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_stored_without_outputs_and_runs(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("planum.io.workspace.user_cache_path", lambda name: tmp_path / name)
    names = {}
    for cell in nbformat.read(path, as_version=4).cells:
        assert not cell.get("outputs")
        if cell.cell_type == "code":
            exec(cell.source, names)
    assert CLAIMS[path.stem](names)
