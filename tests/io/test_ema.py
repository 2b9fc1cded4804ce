"""Each corpus's layout gives the same mouth in mm, and a damaged file gives our own error."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
import soundfile

from planum.core.errors import PlanumError
from planum.inversion.corpus import ParallelSpeech
from planum.inversion.published_weights import read_published_weights
from planum.io.ema.sensors import read_all_sensors, read_palate, read_sensors, read_sound
from tests.io.test_damaged_files import memory_cap, survive  # noqa: F401

N = 200
TIMES_S = np.arange(N) / 200
REST = {"UL": (10, 4), "LL": (8, -22), "TT": (-15, -7), "TB": (-33, -2), "TR": (-48, -4)}
MOUTH = {
    name: (np.add(rest, 2 * np.sin(TIMES_S[:, None] * (9 + index, 14 - index)))).round(2)
    for index, (name, rest) in enumerate(REST.items())
}
CHANNELS = {name: index for index, name in enumerate(MOUTH, 2)}
SOUND = np.random.default_rng(0).uniform(-0.3, 0.3, 16_000)


def table(path):
    columns = {f"{n}_{axis}": at[:, i] for n, at in MOUTH.items() for i, axis in enumerate("xz")}
    pd.DataFrame({"time": TIMES_S, **columns}).to_csv(path, index=False)


def xrmb(path):
    rows = np.column_stack([TIMES_S * 1e3, *MOUTH.values(), np.full((N, 6), 1000)])
    np.savetxt(path, (rows * 1000).round(), "%d", "\t")


def est(path, columns, order):
    head = ["EST_File Track", "DataType binary", f"ByteOrder {'01' if order == '<' else '10'}"]
    head += [f"NumFrames {N}", f"NumChannels {len(columns)}", "BreaksPresent true"]
    head += [f"Channel_{index} {name}" for index, name in enumerate(columns)]
    body = np.column_stack([TIMES_S, np.ones(N), *columns.values()]).astype(f"{order}f4")
    path.write_bytes("\n".join([*head, "EST_Header_End", ""]).encode() + body.tobytes())


def mngu0(path):
    names = zip(("upperlip", "lowerlip", "T1", "T2", "T3"), MOUTH.values(), strict=True)
    columns = {}
    for name, (x, z) in ((name, at.T / 10) for name, at in names):
        columns |= {f"{name}_px": 0 * x, f"{name}_py": -x, f"{name}_pz": z}
    est(path, columns, "<")


def mocha(path):
    coils = dict(zip(("ul", "ll", "tt", "tb", "td"), MOUTH.values(), strict=True))
    coils["v"] = MOUTH["TR"] - (15, 0)
    columns = {f"{name}_x": -100 * at[:, 0] for name, at in coils.items()}
    est(path, columns | {f"{name}_y": 100 * at[:, 1] for name, at in coils.items()}, ">")


def usc(path):
    entries = [("AUDIO", 16_000, SOUND[:, None])]
    entries += [(name, 200, np.column_stack([at, np.ones(N)])) for name, at in MOUTH.items()]
    struct = np.array(entries, [("NAME", "O"), ("SRATE", "O"), ("SIGNAL", "O")])
    scipy.io.savemat(path, {"utterance": struct}, do_compression=True)


def ag500(path):
    values = np.zeros((N, 12, 7), "<f4")
    for name, at in MOUTH.items():
        values[:, CHANNELS[name] - 1, [0, 2]] = at
    path.write_bytes(values.tobytes())


FILES = {
    "a.csv": table,
    "a.txy": xrmb,
    "b.ema": mngu0,
    "a.ema": mocha,
    "a.mat": usc,
    "a.pos": ag500,
}


def read(path):
    return read_sensors(path, CHANNELS if path.suffix == ".pos" else None)


@pytest.fixture(params=FILES)
def file(request, tmp_path):
    FILES[request.param](tmp_path / request.param)
    return tmp_path / request.param


def test_every_layout_gives_the_same_mouth(file):
    ema = read(file)
    np.testing.assert_allclose(ema.times_s, TIMES_S, atol=1e-6)
    for name, at in MOUTH.items():
        np.testing.assert_allclose(ema.sensors[name], at, atol=1e-4)


def test_a_truncated_file_is_refused_by_name(file):
    if file.suffix == ".csv":
        table(file := file.with_suffix(".csv.gz"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2 + 5])
    with pytest.raises(PlanumError, match=file.name):
        read(file)


def test_damage_ends_in_sound_values_or_our_error(file):
    def check(path):
        ema = read(path)
        assert (np.diff(ema.times_s) > 0).all()
        assert not any(np.isinf(at).any() for at in ema.sensors.values())

    survive(file, check)


def test_real_files_give_the_values_that_they_hold(data):
    formats = data / "formats"
    ema = read_sensors(formats / "mocha/fsew0_001.ema")
    np.testing.assert_allclose(ema.sensors["UL"][0], [8.14498352, 4.94564819])
    np.testing.assert_allclose(ema.sensors["V"][0], [-59.60436523, -8.50479553])
    ema = read_sensors(formats / "xrmb/jw11_tp005.txy")
    assert ema.times_s[1] == 0.006866 and np.isnan(ema.sensors["TT"][0]).all()
    np.testing.assert_allclose(np.nanmean(ema.sensors["TT"], 0), [-11, -7.8], atol=0.06)
    ema = read_sensors(hprc := formats / "hprc/F01_B01_S01_R01_N.mat")
    np.testing.assert_allclose(ema.sensors["LL"].mean(0), [5.8, -22.2], atol=0.06)
    assert len(read_sound(hprc, 16_000)) / 16_000 == pytest.approx(ema.times_s[-1], abs=0.02)
    ema = read_sensors(formats / "ag501/0023.pos", {"UL": 8, "LL": 9, "TT": 7, "TB": 6})
    assert ema.times_s[-1] == 895 / 250
    np.testing.assert_allclose(ema.sensors["TT"].mean(0), [-13.4, 5.9], atol=0.06)
    palate = read_palate(formats / "xrmb/jw11_pal.dat", "a.txy")
    np.testing.assert_allclose(palate[-1], [-4, 4.433])
    np.testing.assert_allclose(
        read_palate(formats / "mocha/fsew0_pal.dat", "a.ema")[-1], [-3.5829, -8.7903]
    )


@pytest.mark.parametrize(
    ("name", "export"),
    [
        ("ag500.pos", "ag500.txt"),
        ("ag501.pos", "ag501.txt"),
        ("esttrack.bin", "ag500.txt"),
        ("esttrack.txt", "ag500.txt"),
    ],
)
def test_sensor_files_equal_the_text_that_the_makers_software_exported(data, name, export):
    expected = pd.read_csv(data / "formats/artk" / export, sep="\t")
    sensors = read_all_sensors(data / "formats/artk" / name)[1]
    np.testing.assert_allclose(sensors["ch3"], expected[["Ch3_X", "Ch3_Z"]], atol=0.006)


def test_unnamed_or_swapped_channels_are_refused(tmp_path):
    ag500(path := tmp_path / "a.pos")
    with pytest.raises(PlanumError, match=r"has no sensor UL.*ch12.*data\.sensors\.UL"):
        read_sensors(path)
    with pytest.raises(PlanumError, match=r"UL lies -2\d.* mm above LL"):
        read_sensors(path, CHANNELS | {"UL": 3, "LL": 2})


@pytest.mark.parametrize(
    ("write", "ema", "sound"),
    [
        (xrmb, "{0}/TP005.TXY", "{0}/TP005.wav"),
        (mocha, "{0}_v1.1/{0}_001.ema", "{0}_v1.1/{0}_001.wav"),
        (ag500, "{0}/pos/0001.pos", "{0}/wav/0001.wav"),
        (mngu0, "ema_basic_data/mngu0_s{1}_0001.ema", "wav_16kHz/mngu0_s{1}_0001.wav"),
        (usc, "Data/F{1}/mat/usctimit_ema_f{1}_001_005.mat", None),
    ],
)
def test_a_corpus_folder_is_read_as_downloaded(tmp_path, workspace, write, ema, sound):
    root = tmp_path / "corpus"
    for index, speaker in enumerate(["fsew0", "msak0"]):
        for name in filter(None, (ema, sound)):
            (root / name.format(speaker, index)).parent.mkdir(parents=True, exist_ok=True)
        write(root / ema.format(speaker, index))
        if sound:
            soundfile.write(root / sound.format(speaker, index), SOUND / (1 + index), 16_000)
        else:
            with (root / ema.format(speaker, index)).open("rb+") as file:
                file.write(speaker.encode())  # Into the free text that opens a .mat file.
    sensors = CHANNELS if write is ag500 else {}
    corpus = ParallelSpeech(manifest=root, sensors=sensors).load(workspace)
    assert corpus.table["subject"].nunique() == 2
    assert ("VEL" in corpus.channels) == (write is mocha)
    aperture = np.linalg.norm(MOUTH["UL"] - MOUTH["LL"], axis=1)[::2]
    np.testing.assert_allclose(corpus.targets[1][0], aperture - aperture.mean(), atol=1e-3)


def test_missing_rows_stay_missing_and_a_short_sensor_file_is_left_out(tmp_path, workspace):
    table(tmp_path / "a.csv")
    whole = pd.read_csv(tmp_path / "a.csv")
    whole.drop(range(80, 120)).to_csv(tmp_path / "a.csv", index=False)
    whole[:60].to_csv(tmp_path / "b.csv", index=False)
    soundfile.write(tmp_path / "a.wav", SOUND, 16_000)
    soundfile.write(tmp_path / "b.wav", SOUND / 2, 16_000)
    (tmp_path / "m.csv").write_text("subject,audio,ema\n1,a.wav,a.csv\n2,b.wav,b.csv\n")
    corpus = ParallelSpeech(manifest=tmp_path / "m.csv").load(workspace)
    assert np.flatnonzero(np.isnan(corpus.targets[0][0])).tolist() == list(range(40, 61))
    assert corpus.qc["status"].tolist() == ["used", "left out"]
    assert "1.00 s, and its sensors 0.29 s" in corpus.qc["reason"][1]


def test_a_pickle_that_calls_something_is_refused_and_not_run(tmp_path):
    (path := tmp_path / "w.pkl").write_text(f"cos\nmkdir\n(S'{tmp_path / 'made'}'\ntR.")
    with pytest.raises(PlanumError, match=r"names os\.mkdir"):
        read_published_weights(path)
    assert not (tmp_path / "made").exists()


def test_damaged_weights_end_in_finite_arrays_or_our_error(data, tmp_path):
    def check(path):
        assert all(np.isfinite(each).all() for each in read_published_weights(path))

    (tmp_path / "w.pkl").write_bytes(next(data.glob("sivaraman2016/*.pkl")).read_bytes())
    survive(tmp_path / "w.pkl", check)
