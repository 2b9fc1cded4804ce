import pytest

from benchmarks.toy_studies import experiment, people
from planum.evaluation.loop import FoldLoop
from planum.io.ledger import Occupied
from planum.stats.statistics import Statistics
from planum.storage.outputs import claim

FEW = Statistics(permutations=19, bootstraps=20)


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("planum.evaluation.experiment.write_report", lambda *_: None)


def test_a_stopped_run_resumes_at_its_fold_and_ends_alike(tmp_path, monkeypatch):
    run, fit, fitted = experiment(people("between", 8, 1, 0), statistics=FEW), FoldLoop.fit, []
    run.run(tmp_path / "whole")

    def stop_at_the_sixth(loop, fold):
        fitted.append(fold.number if len(fold.test) else "all data")
        if len(fitted) == 6:
            raise KeyboardInterrupt
        return fit(loop, fold)

    monkeypatch.setattr(FoldLoop, "fit", stop_at_the_sixth)
    with pytest.raises(KeyboardInterrupt):
        run.run(tmp_path / "stopped")
    assert not (tmp_path / "stopped/metrics.json").exists()
    (tmp_path / "stopped/folds/fold-2.npz").write_bytes(b"damaged")
    run.run(tmp_path / "stopped")

    assert fitted[6:] == [2, 5, 6, 7, "all data"]
    for name in ("predictions.csv", "metrics.json", "model/tensors.safetensors"):
        assert (tmp_path / "stopped" / name).read_bytes() == (
            tmp_path / "whole" / name
        ).read_bytes()
    assert not (tmp_path / "stopped/folds").exists()


def test_a_result_is_never_overwritten_by_other_settings(tmp_path):
    table = people("between", 6, 1, 0)
    experiment(table, statistics=FEW).run(tmp_path)
    before = (tmp_path / "predictions.csv").read_bytes()
    with pytest.raises(Occupied, match="other settings"):
        experiment(table, statistics=FEW, seed=1).run(tmp_path)
    assert (tmp_path / "predictions.csv").read_bytes() == before


def test_a_folder_of_unknown_results_or_in_use_is_refused(tmp_path):
    with (
        claim(tmp_path, settings=1),
        pytest.raises(Occupied, match="Another run"),
        claim(tmp_path, settings=1),
    ):
        pass
    (tmp_path / "run.json").unlink()
    (tmp_path / "predictions.csv").write_text("someone's work")
    with pytest.raises(Occupied, match="already holds predictions"), claim(tmp_path, settings=1):
        pass
