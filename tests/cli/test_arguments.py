import subprocess
import sys

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import assume, example, given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from planum.cli import main
from planum.cli.arguments import for_hydra
from planum.core.resources import shipped
from planum.evaluation.new_data import READING


@given(st.text(st.sampled_from("ab01_ ,=([~'\"\\é/"), min_size=1))
@example("label in ['sadness','anger']")
@example("2024_01")
@example("C:\\études\\")
def test_a_path_or_query_reaches_hydra_as_typed(text):
    assume(text[0] not in "'\"")
    for key in ("data.query", "output_dir"):
        (override,) = OverridesParser.create().parse_overrides(for_hydra([f"{key}={text}"]))
        assert override.value() == text


def test_a_flag_may_stand_between_overrides_and_a_sweep_keeps_its_commas():
    arguments = ["head=a,b", "-m", "data.query=x in [1,2]", "data.target=p,q"]
    assert for_hydra(arguments) == [
        "-m",
        "head=a,b",
        'data.query="x in [1,2]"',
        'data.target="p","q"',
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["train", "data.windows_s=3"],
        ["train", "+sede=1"],
        ["train", "experiment=sz_fuson"],
    ],
)
def test_help_and_typos_are_answered_before_torch_is_imported(arguments):
    script = (
        "import atexit, sys, planum.cli; atexit.register(lambda: print('torch' in sys.modules));"
        f"planum.cli.main({arguments})"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.endswith("False\n")
    assert "Traceback" not in done.stderr
    assert done.returncode == (arguments != ["--help"])


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("data.windows_s=3", r"no setting data\.windows_s\. Did you mean data\.window_s\?"),
        ("+head.c=3", r"no setting head\.c"),
        ("experiment=sz_fuson", "no experiment=sz_fuson. There are: .*sz_fusion"),
        ("data.window_s=long", r"data\.window_s is 'long'\. Expected a number"),
        ("seed=x", "seed is 'x'"),
        ("protocol.n_folds=1", "at least 2"),
        ("study.csv", "not a setting"),
    ],
)
def test_a_wrong_setting_gets_one_plain_message(setting, message):
    with pytest.raises(SystemExit, match=message):
        main(["train", setting])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("mine", "data: {windw_s: 3}", r"Did you mean data\.window_s"),
        ("mine", "statistic: {permutations: 3}", "Did you mean statistics"),
        ("mine", "views: {face: {n_delays: 3}}", "views.face is not one of"),
        ("sz_fusion", "seed: 1", "Rename it"),
    ],
)
def test_a_fault_in_a_users_own_yaml_is_not_ignored(tmp_path, name, text, message):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / f"{name}.yaml").write_text(
        f"# @package _global_\ndefaults: [sz_fusion, _self_]\n{text}\n"
    )
    with pytest.raises(SystemExit, match=message):
        main(["train", f"experiment={name}", "--config-dir", str(tmp_path)])


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (
            "covariates=[возраст, 2024_01,BPRS (total),'a,b']",
            ["возраст", "2024_01", "BPRS (total)", "a,b"],
        ),
        ("regress_out=âge", "âge"),
        ("covariates=null", None),
        ("covariates=[]", []),
        ("data.regions=[C:/études/a.nii,temporal]", ["C:/études/a.nii", "temporal"]),
        ("data.columns={subject:姓名,label:group}", {"subject": "姓名", "label": "group"}),
        ("views.fisher.neutral=中性", "中性"),
    ],
)
def test_a_name_in_any_script_reaches_hydra_as_typed(typed, meant):
    (override,) = OverridesParser.create().parse_overrides(for_hydra([typed]))
    assert override.value() == meant


def test_predict_offers_just_the_settings_that_a_model_accepts():
    assert set(OmegaConf.load(shipped("conf") / "predict.yaml").data) == set(READING)
