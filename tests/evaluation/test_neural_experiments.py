"""Quick versions of benchmarks/neural_heads.py, through real files and the shipped YAML."""

from functools import partial

import numpy as np

from benchmarks import neural_heads, planted
from benchmarks.neural_heads import CARRIERS, PAIRS, QUICK, run, uar
from benchmarks.null_studies import Group


def test_sz_cnn_finds_and_names_a_pair_that_the_spectrum_cannot_see(tmp_path):
    manifest = planted.write_study(tmp_path, 0, 16, face=partial(planted.coupled_pair, pairs=PAIRS))
    settings = ["protocol.n_folds=4", *QUICK]
    bands, cnn = (run(manifest, tmp_path, name, *settings) for name in ("sz_fusion", "sz_cnn"))
    assert uar(bands) < 0.7 and uar(cnn) >= 0.9
    assert neural_heads.names_a_planted_pair(cnn, "fau")


def test_sz_end_to_end_beats_the_bands_where_three_channels_carry_the_effect(tmp_path):
    face = partial(planted.few_channels, carriers=CARRIERS, effect="speed")
    manifest, settings = planted.write_study(tmp_path, 0, 16, face=face), ["protocol.n_folds=4"]
    bands, learned = (
        run(manifest, tmp_path, name, *settings, *QUICK) for name in ("sz_fusion", "sz_end_to_end")
    )
    assert uar(learned) >= uar(bands) + 0.1
    assert set(np.argsort(learned.explanations["fau"]["attention"])[-3:]) == set(CARRIERS)


def test_the_heads_stay_at_chance_where_only_turn_length_and_frame_rate_differ(tmp_path):
    groups = Group(turn_s=(5.2, 8), rate_hz=25), Group(turn_s=(20, 40))
    scores = neural_heads.null(tmp_path, (groups, 12), seed=0)
    assert np.mean(list(scores.values())) < 0.65 and max(scores.values()) < 0.85
