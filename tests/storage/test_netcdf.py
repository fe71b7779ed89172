import errno
import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import riskts as rt
from riskts.storage.netcdf import read_dataset, write_dataset

DATA = Path(__file__).parents[1] / "data"
AWKWARD = ["NA", "None", "001", "été", "a/b", "$x_1", "<b>", "nan", " padded ", "ρ-LCB"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def make_result(policies=("a", "b"), runs=3):
    regret = np.random.default_rng(0).random((len(policies), runs, 4)).cumsum(-1)
    return xr.Dataset(
        {"regret": (("policy", "run", "t"), regret), "gap": ("arm", [0.0, 0.25])},
        {"policy": list(policies), "run": range(runs), "t": [1, 2, 5, 9], "arm": [0, 1]},
        {"seed": str(2**100), "risk": "CVaR(0.1)"},
    )


@pytest.fixture
def path(tmp_path):
    """A file that holds `make_result()`."""
    rt.save(make_result(), tmp_path / "result.nc")
    return tmp_path / "result.nc"


def assert_untouched(path):
    xr.testing.assert_identical(rt.load(path), make_result())
    assert list(path.parent.iterdir()) == [path]


def test_a_result_comes_back_identical_and_leaves_no_other_file(path):
    assert_untouched(path)


def test_a_result_of_format_version_1_opens():
    result = rt.load(DATA / "result-v1.nc")
    assert set(result) == {"regret", "pulls", "rho", "gap", "action", "reward"}
    assert result.gap.to_series().to_dict() == {"NA": 0.25, "été": 0}
    assert result.regret.sel(policy="ρ/2", t=20).values.tolist() == [0.5, 1.25, 1.25]
    assert (result.attrs["seed"], repr(result.attrs["horizon"])) == ("0", "20")
    assert rt.compare(result).regret.to_dict() == pytest.approx({"ρ/2": 1, "Thompson": 4.75 / 3})


def test_saving_leaves_the_result_unchanged(path):
    result = make_result()
    rt.save(result, str(path))
    xr.testing.assert_identical(result, make_result())


def test_plain_xarray_reads_the_file_and_finds_its_version(path):
    stamped = make_result().assign_attrs(riskts_format="result", riskts_format_version=1)
    xr.testing.assert_identical(xr.load_dataset(path), stamped)


def test_the_file_is_compressed(path):
    rt.save(xr.Dataset({"pulls": ("t", np.arange(10**6))}), path)
    assert path.stat().st_size < 8e6 / 20


def test_awkward_labels_stay_text(path):
    rt.save(make_result(AWKWARD), path)
    assert rt.load(path).policy.values.tolist() == AWKWARD


@settings(max_examples=10)
@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1)), min_size=1, unique=True))
def test_any_labels_stay_text(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "labels.nc"
    rt.save(make_result(labels), path)
    assert rt.load(path).policy.values.tolist() == labels


@pytest.mark.parametrize(
    "change",
    [
        lambda result: result.sel(policy="b", t=9),
        lambda result: result.isel(run=slice(None, None, -2)),
        lambda result: result.isel(run=[]),
        lambda result: xr.concat([result, result], pd.Index([0.1, 0.5], name="alpha")),
        lambda result: xr.concat([result, result], pd.Index(["few", "many"], name="arms")),
        lambda result: xr.concat([result, result], pd.Index([True, False], name="taper")),
        lambda result: xr.concat(
            [result, make_result(["a much longer name"], runs=5)], "policy", "minimal", join="outer"
        ),
    ],
)
def test_a_loaded_result_saves_again_once_sliced_or_concatenated(path, change):
    changed = change(rt.load(path))
    rt.save(changed, path)
    xr.testing.assert_identical(rt.load(path), changed)


def test_categories_are_saved_as_their_labels(path):
    sweep = xr.concat([make_result()] * 2, pd.CategoricalIndex(["low", "high"], name="noise"))
    rt.save(sweep, path)
    assert rt.load(path).noise.values.tolist() == ["low", "high"]


@pytest.mark.parametrize("kept", [0, 4, 8, 100, 5000, -1])
def test_a_truncated_file_is_named_as_such(path, kept):
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match=r"result\.nc is .*truncated"):
        rt.load(path)


def test_damaged_numbers_are_never_returned(path):
    with h5py.File(path) as file:
        chunk = file["regret"].id.get_chunk_info(0)
    content = bytearray(path.read_bytes())
    content[chunk.byte_offset + chunk.size // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        rt.load(path)


def flipped(content, position):
    return content[:position] + bytes([content[position] ^ 2]) + content[position + 1 :]


@pytest.mark.parametrize("kind", ["result", "agent", "study"])
def test_a_flipped_bit_is_found_wherever_it_is(path, kind):
    write_dataset(make_result(["dose 10"]).assign_attrs(labels='["dose 20"]'), path, kind)
    content = path.read_bytes()
    texts = [content.index(text) + 5 for text in (b"dose 10", b"dose 20")]
    for position in [*texts, *range(8, len(content) - 80, 97), len(content) - 1]:
        path.write_bytes(flipped(content, position))
        with pytest.raises(ValueError, match="damaged"):
            read_dataset(path, kind)


def test_a_file_without_a_checksum_cannot_hang_the_load(path):
    content = (DATA / "agent-v1.nc").read_bytes()
    # The length of the first text. HDF5 then steps into the heap's empty space, and stays there.
    path.write_bytes(flipped(content, content.index(b"GCOL") + 25))
    script = "import sys, riskts; riskts.load(sys.argv[1])"
    ended = subprocess.run([sys.executable, "-c", script, path], capture_output=True, timeout=120)
    assert b"is truncated or damaged" in ended.stderr


def test_a_file_that_another_program_edited_still_loads(path):
    xr.Dataset({"note": ("arm", [1, 2])}).to_netcdf(path, mode="a", engine="h5netcdf")
    xr.testing.assert_identical(rt.load(path), make_result().assign(note=("arm", [1, 2])))


def test_a_file_loads_where_it_cannot_be_locked(path):
    fcntl = pytest.importorskip("fcntl")
    with path.open("rb") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        assert_untouched(path)


def test_a_file_is_replaced_where_its_mode_cannot_be_set(path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "chmod", refuse)
    rt.save(make_result(runs=5), path)
    assert rt.load(path).sizes["run"] == 5


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
def test_another_programs_netcdf_is_named_as_such(path, engine):
    undecodable = {"units": "fortnights since the flood"}
    xr.Dataset({"time": ("x", [1.0], undecodable)}).to_netcdf(path, engine=engine)
    with pytest.raises(ValueError, match="riskts did not write"):
        rt.load(path)


def test_another_programs_hdf5_is_named_as_such(path):
    with h5py.File(path, "w") as file:
        file["weights"] = np.ones((2, 3))
    with pytest.raises(ValueError, match="riskts did not write"):
        rt.load(path)


def test_a_table_is_not_netcdf(path):
    path.write_text("arm,reward\nA,1\n")
    with pytest.raises(ValueError, match=r"not a netCDF file.*read_log"):
        rt.load(path)


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("riskts_format_version", 3, "newer format version 3.*reads up to 2; upgrade"),
        ("riskts_format", "forecast", "'forecast'.*newer riskts"),
    ],
)
def test_a_newer_file_asks_for_an_upgrade(path, attribute, value, message):
    with h5py.File(path, "a") as file:
        file.attrs[attribute] = value
    with pytest.raises(ValueError, match=message):
        rt.load(path)


def test_a_file_of_another_kind_says_how_to_open_it(path):
    with pytest.raises(ValueError, match=r"result, not an agent; open it with riskts\.load"):
        read_dataset(path, "agent")
    write_dataset(make_result(), path, "agent")
    with pytest.raises(ValueError, match=r"holds an agent.*Agent\.load"):
        rt.load(path)


def test_a_missing_file_is_not_called_damaged(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.nc"):
        rt.load(tmp_path / "absent.nc")


@pytest.mark.parametrize("value", [None, True, {"a": 1}, 2**100])
def test_what_netcdf_cannot_hold_leaves_the_old_file_whole(path, value):
    with pytest.raises(ValueError, match="netCDF holds only numbers and text"):
        rt.save(make_result().assign_attrs(note=value), path)
    assert_untouched(path)


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), r"result\.nc: No space left on device"),
        (KeyboardInterrupt(), None),
    ],
)
def test_a_full_disk_or_ctrl_c_leaves_the_old_file_whole(path, monkeypatch, failure, message):
    def fail(_):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure), match=message):
        rt.save(make_result(runs=50), path)
    assert_untouched(path)


@posix_only
def test_a_save_killed_half_way_leaves_the_old_file_whole(path):
    # Past the size limit the kernel ends the process, in the middle of its write.
    script = """if True:
        import resource, signal, sys, riskts
        result = riskts.load(sys.argv[1])
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        riskts.save(result * 2, sys.argv[1])
    """
    assert subprocess.run([sys.executable, "-B", "-c", script, path]).returncode < 0
    assert [draft.stat().st_size for draft in path.parent.glob(".riskts-*.tmp")] == [2000]
    xr.testing.assert_identical(rt.load(path), make_result())


@posix_only
def test_a_save_follows_links_and_keeps_permissions(path):
    link = path.with_name("latest.nc")
    link.symlink_to(path)
    path.chmod(0o640)
    rt.save(make_result(runs=5), link)
    assert rt.load(path).sizes["run"] == 5
    assert path.stat().st_mode & 0o777 == 0o640


@posix_only
def test_only_files_are_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for place in (tmp_path, tmp_path / "pipe"):
        with pytest.raises(OSError, match="not a file"):
            rt.save(make_result(), place)
    assert (tmp_path / "pipe").is_fifo()


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"there is no folder .*absent"):
        rt.save(make_result(), tmp_path / "absent" / "result.nc")


def test_wrong_arguments(path):
    with pytest.raises(TypeError, match=r"got str; call save\(result, path\)"):
        rt.save(str(path), make_result())
    with pytest.raises(TypeError, match="path must be a string or a Path, got int"):
        rt.load(3)
    with pytest.raises(ValueError, match="path must not be empty"):
        rt.save(make_result(), "")


def test_a_link_to_itself_is_named(tmp_path):
    (tmp_path / "loop.nc").symlink_to("loop.nc")
    with pytest.raises(OSError, match="leads back to itself"):
        rt.save(xr.Dataset(), tmp_path / "loop.nc")
