import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_limits

import evidens as ev
from evidens._support.backend import backend_name, thread_count
from evidens._support.cpu_quota import cpu_quota


def run_python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )


def test_config_is_restored_after_the_block():
    before = thread_count()
    with ev.config(threads=3):
        assert thread_count() == 3
        with ev.config(backend="reference"):
            assert backend_name.get() == "reference"
        assert backend_name.get() == "compiled"
    assert thread_count() == before


@pytest.mark.parametrize("settings", [{"threads": 0}, {"backend": "gpu"}])
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))), ev.config(**settings):
        pass


def test_threadpoolctl_limits_the_threads():
    with threadpool_limits(1, user_api="openmp"):
        assert thread_count() == 1


def test_environment_picks_backend_and_instruction_set():
    code = "import evidens; evidens.show_config()"
    shown = run_python(code, EVIDENS_BACKEND="reference", EVIDENS_ISA="baseline").stdout
    assert "backend          reference" in shown
    assert "instruction set  baseline" in shown
    assert "this CPU runs only" in run_python(code, EVIDENS_ISA="sparc").stderr


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "max 100000"}, None),
        ({"cpu.max": "150000 100000"}, 2),
        ({"pod/cpu.max": "100000 100000", "pod/job/cpu.max": "400000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_cpu_quota_is_the_tightest_of_the_cgroups(tmp_path, files, expected):
    for name, text in {**files, "membership": "0::/pod/job"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu_quota(str(tmp_path), str(tmp_path / "membership")) == expected
