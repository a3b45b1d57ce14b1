from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import processes
from support.studies import made_up_study

from hpc_abc import load
from hpc_abc.errors import InputError
from hpc_abc.files.stores import hdf5
from hpc_abc.files.stores.result import read_result, write_result
from hpc_abc.models.platelet.donors import Donors
from hpc_abc.problem.sample import Failures

STUDY = made_up_study({"gesund/é": 2, "": 1}, prefix="=a/b ü")
FAILED = Failures(np.ones((2, 9)), np.array([3, 2**64 - 1], np.uint64), 7)
STUDY["=a/b ü1"] = replace(STUDY["=a/b ü1"], record=STUDY["=a/b ü1"].record._replace(failures=FAILED))
STUDY = STUDY.with_(replace(one, truth=one.samples[0]) for one in STUDY.values())


def assert_is_the_study(study):
    assert (study.model.settings, study.identity) == (STUDY.model.settings, STUDY.identity)
    assert Donors.of(study.cohort) == Donors.of(STUDY.cohort)
    for found, written in zip(study.values(), STUDY.values(), strict=True):
        np.testing.assert_equal(
            vars(found) | {"case": vars(found.case)}, vars(written) | {"case": vars(written.case)}
        )


@pytest.fixture
def store(tmp_path):
    write_result(tmp_path / "study.h5", STUDY)
    return tmp_path / "study.h5"


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    write_result(path := tmp_path_factory.mktemp("store") / "study.h5", STUDY)
    return path.read_bytes()


def test_a_brief_reading_lacks_only_the_simulations_with_noise(store):
    brief = read_result(store, brief=True)
    assert not len(brief.first.predictive)
    assert_is_the_study(
        brief.with_(replace(brief[name], predictive=x.predictive) for name, x in STUDY.items())
    )


def test_everything_reads_back(store):
    assert_is_the_study(load(store))
    with hdf5.reading(store) as file:
        assert hdf5.record(file, "versions")["numpy"] == np.__version__


def test_a_failed_write_keeps_the_old_store(store):
    before = store.read_bytes()
    with pytest.raises(ValueError, match="zip"):
        write_result(store, STUDY.with_(replace(one, truth=np.zeros(2)) for one in STUDY.values()))
    assert store.read_bytes() == before
    assert list(store.parent.iterdir()) == [store]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"format_version": 3}, "later release"),
        ({"kind": "other"}, "holds no posteriors"),
        ({"format": "x"}, "not a store"),
    ],
)
def test_other_files_are_named(attributes, message, store):
    with h5py.File(store, "a") as file:
        file.attrs.update(attributes)
    with pytest.raises(InputError, match=message):
        load(store)


@pytest.mark.parametrize("name", ["posterior", "posterior/pAd"])
def test_links_to_other_files_are_not_followed(name, store, tmp_path):
    write_result(tmp_path / "other.h5", STUDY)
    with h5py.File(store, "a") as file:
        del file[name]
        file[name] = h5py.ExternalLink(tmp_path / "other.h5", name)
    with pytest.raises(InputError, match="damaged"):
        load(store)


@pytest.mark.parametrize(
    ("text", "damage"),
    [(b"gesund", b"gesunt"), (b'"high": 200.0', b'"high": 300.0'), (b"converged", bytes(9))],
)
def test_damaged_text_is_refused(text, damage, store):
    store.write_bytes(store.read_bytes().replace(text, damage, 1))
    with pytest.raises(InputError, match="checksum is wrong"):
        load(store)


def test_a_zeroed_sector_of_text_is_refused_before_hdf5_can_loop_on_it(store):
    damaged = bytearray(store.read_bytes())
    at = damaged.index(b"GCOL") + 16
    damaged[at : at + 512] = bytes(512)
    store.write_bytes(damaged)
    done = processes.run([*processes.PROGRAM, "map", store])
    assert done.returncode == 2
    assert "damaged" in done.stderr


def test_a_store_that_was_edited_on_purpose_still_opens(store):
    with h5py.File(store, "r+") as file:
        file["posterior/aT"][0, 0, 0] = 1.5
    assert load(store).samples[0, 0, 4] == 1.5


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("posterior/pAd", np.nan, "not finite"), ("constant_data/donor", "other", "differ in their cases")],
)
def test_parts_that_no_longer_agree_are_refused(name, value, message, store):
    with h5py.File(store, "r+") as file:
        file[name][0] = value
    with pytest.raises(InputError, match=message):
        load(store)


def test_an_unfinished_study_is_told_from_a_missing_one(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        load(tmp_path / "study.h5")
    (tmp_path / "study.h5.checkpoint").mkdir()
    with pytest.raises(InputError, match="is not finished"):
        load(tmp_path / "study.h5")


def test_a_warning_about_many_donors_stays_short():
    cases = (replace(STUDY.first.case, name=f"D{i}") for i in range(500))
    (warning,) = STUDY.with_(replace(STUDY.first, case=case, warnings=("stuck.",)) for case in cases).warnings
    assert "D4 and 495 others: " in warning


def test_a_store_of_the_first_release_opens():
    """Never write this file again: every later release must read it as it is."""
    study = load(Path(__file__).parents[1] / "data" / "study-0.1.0.h5")
    assert [(case.name, case.group) for case in study.cohort.cases] == [
        ("H01", "healthy"),
        ("P01", "patient"),
    ]
    assert (study.cohort.synthetic, study.model.settings.protocol, study.samples.shape) == (
        True,
        "calibrated",
        (2, 40, 7),
    )
    assert study.samples[..., -1].mean(axis=1) == pytest.approx([0.0001614, 0.0002766], rel=1e-3)


@settings(max_examples=100)
@given(place=st.floats(0, 1, exclude_max=True), mask=st.integers(1, 255), truncate=st.booleans())
def test_damage_gives_a_message_or_changes_no_number(content, tmp_path_factory, place, mask, truncate):
    damaged, at = bytearray(content), int(place * len(content))
    damaged[at] ^= mask
    (path := tmp_path_factory.getbasetemp() / "damaged.h5").write_bytes(damaged[:at] if truncate else damaged)
    with suppress(InputError):
        assert_is_the_study(load(path))
