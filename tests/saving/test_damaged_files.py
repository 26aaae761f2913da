import io
import json
import os
import stat
import subprocess
import sys
import threading
import tracemalloc
import zipfile

import numpy as np
import pytest

import evidens as ev
from evidens._support import saved_files, saving


@pytest.fixture
def path(tmp_path):
    ev.KDE([1.0, 2.0, 4.0], bandwidth=1).save(tmp_path / "fit.npz")
    return tmp_path / "fit.npz"


def npy(array, **options):
    np.save(stream := io.BytesIO(), array, **options)
    return stream.getvalue()


def rewrite(path, compression=zipfile.ZIP_STORED, **members):
    """Replace some members by bytes, or drop them."""
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (contents | {f"{k}.npy": v for k, v in members.items()}).items():
            if data is not None:
                archive.writestr(name, data, compression if name[:-4] in members else None)


def rewrite_header(path, **changes):
    with np.load(path) as file:
        header = json.loads(file["evidens"].item())
    rewrite(path, evidens=npy(json.dumps(header | changes)))


def assert_refused_at_once(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"cannot load .*fit.npz.*{message}"):
            ev.load(path)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_a_file_cut_short_anywhere_says_so(path):
    whole = path.read_bytes()
    for length in range(0, len(whole), 37):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated"):
            ev.load(path)


def test_a_changed_byte_is_refused_or_harmless(path, rng):
    whole, expected = path.read_bytes(), ev.load(path).pdf(2.5)
    refusals = []
    for at in rng.permutation(len(whole))[:400]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ rng.integers(1, 256)]) + whole[at + 1 :])
        try:
            assert ev.load(path).pdf(2.5) == expected
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) > 300
    assert all(message.startswith("cannot load") for message in refusals)


def test_foreign_files_say_so(path):
    for contents in (b"x,y\n1,2\n", npy([1.0])):
        path.write_bytes(contents)
        assert_refused_at_once(path, "not written by evidens")
    np.savez_compressed(path, values=[1.0])
    assert_refused_at_once(path, "not written by evidens")
    with pytest.raises(FileNotFoundError):
        ev.load(path.with_name("absent"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": saving.FORMAT_VERSION + 1, "fields": None}, "newer release.*upgrade"),
        ({"kind": "hologram"}, "hologram.*upgrade"),
        ({"version": "1"}, "no format version"),
        ({"fields": []}, "incomplete"),
        ({"fields": {}}, "damaged kde file.*is missing"),
        ({"kind": "chains"}, "damaged chains file"),
    ],
)
def test_newer_and_broken_headers_say_so(path, changes, message):
    rewrite_header(path, **changes)
    with pytest.raises(ValueError, match=message):
        ev.load(path)


@pytest.mark.parametrize("header", ["{", "[" * 5000, 3.5, ["{}", "{}"]], ids=lambda h: str(h)[:9])
def test_a_header_that_is_not_json_is_damage(path, header):
    rewrite(path, evidens=npy(header))
    assert_refused_at_once(path, "damaged")


def test_arrays_get_the_checks_of_new_input(path):
    for values in (npy([1.0, np.nan, 2.0]), npy(["a"]), None):
        rewrite(path, values=values)
        with pytest.raises(ValueError, match="damaged kde file"):
            ev.load(path)


def test_nothing_is_unpickled(path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(path.with_name("unpickled")),)

    rewrite(path, values=npy(np.array([Marker()]), allow_pickle=True))
    assert_refused_at_once(path, "never unpickles")
    assert not path.with_name("unpickled").exists()


@pytest.mark.parametrize("member", ["values", "evidens"])
def test_compressed_members_are_not_expanded(path, member):
    rewrite(path, zipfile.ZIP_DEFLATED, **{member: npy(np.zeros(500_000))})
    assert_refused_at_once(path, "compressed")


@pytest.mark.parametrize("shape", [(10**9,), (0, 10**18), (-1, -3), (2,)])
def test_a_shape_that_the_bytes_do_not_fill_is_not_allocated(path, shape):
    stream = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    rewrite(path, values=stream.getvalue() + bytes(24 if all(shape) else 0))
    assert_refused_at_once(path, "does not hold an array")


@pytest.mark.parametrize(("size", "message"), [(10**9, "states"), (10**12, "past the limit")])
def test_a_size_that_the_file_does_not_have_is_not_allocated(path, size, message):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.npy", b"")
        archive.getinfo("more.npy").file_size = size
    assert_refused_at_once(path, message)


@pytest.mark.measures_memory
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_file_past_the_limit_is_refused_under_a_memory_cap(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.npy", b"")
        archive.getinfo("more.npy").file_size = size = saving.MAX_SAVED_BYTES * 2
    code = f"""
import resource, numpy as np, evidens as ev
class Huge(ev.KDE):
    def _state(self): return {{"values": np.broadcast_to(1.0, {size} // 8)}}
calls = ev.load, Huge([1, 2], bandwidth=1).save
with open("/proc/self/statm") as status:
    cap = int(status.read().split()[0]) * resource.getpagesize() + (64 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for call in calls:
    try: call({str(path)!r})
    except ValueError as error: print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.count(f"{saving.MAX_SAVED_BYTES:,}") == 2


def test_arrays_keep_their_layout_and_values(path, rng):
    for values in (np.asfortranarray(rng.normal(size=(40_001, 2))), np.eye(3, 2, dtype=">f4")):
        ev.KDE(np.eye(2), bandwidth=1).save(path)
        rewrite(path, values=npy(values))
        np.testing.assert_allclose(ev.load(path).mean(), values.mean(axis=0, dtype=float))


def test_the_limits_apply_both_ways(path, monkeypatch):
    kde = ev.load(path)
    monkeypatch.setattr(saving, "MAX_SAVED_BYTES", 10)
    with pytest.raises(ValueError, match="limit"):
        kde.save(path)
    monkeypatch.setattr(saved_files, "MAX_HEADER_BYTES", 10)
    assert_refused_at_once(path, "limit")


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError("no space left")

    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        ev.KDE([5.0, 6.0]).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_keeps_the_name_the_mode_and_a_link(path):
    path.chmod(0o600)
    (link := path.with_name("x" * 255)).symlink_to(path)
    ev.KDE([5.0, 6.0], bandwidth=3).save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert ev.load(str(path)).bandwidth == 3
    with pytest.raises(FileNotFoundError, match="no folder"):
        ev.load(path).save(path.with_name("absent") / "fit.npz")


def test_a_pipe_is_written_to_and_not_replaced(path):
    os.mkfifo(pipe := path.with_name("pipe"))
    reader = threading.Thread(target=lambda: path.write_bytes(pipe.read_bytes()), daemon=True)
    reader.start()
    ev.KDE([5.0, 6.0], bandwidth=3).save(pipe)
    reader.join(30)
    assert pipe.is_fifo()
    assert ev.load(path).bandwidth == 3
