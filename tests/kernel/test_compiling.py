"""A cache that is stale or cut short never gives a wrong answer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import modgirt

CALLER = """
from modgirt.kernel.constant import constant

def step(x):
    return x * constant()
"""
CONSTANT = """
from modgirt.kernel.compiling import inline

@inline
def constant():
    return {}
"""
RUN = """
from modgirt.kernel.caller import step
from modgirt.kernel.program import Program

print(Program([(step, 2.0)])())
"""


def test_a_changed_source_or_a_damaged_file_is_compiled_again(tmp_path):
    kernel, cache = tmp_path / "modgirt" / "kernel", tmp_path / "cache"
    shutil.copytree(Path(modgirt.__file__).parent / "kernel", kernel)
    (kernel.parent / "__init__.py").touch()
    (kernel / "caller.py").write_text(CALLER)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}

    def result():
        command = [sys.executable, "-c", RUN]
        return float(subprocess.check_output(command, cwd=tmp_path, env=environment))

    for value in (3.0, 5.0):
        (kernel / "constant.py").write_text(CONSTANT.format(value))
        assert result() == 2 * value
    for suffix in ("nbc", "nbi"):
        files = list(cache.rglob(f"*.{suffix}"))
        assert files
        for file in files:
            file.write_bytes(file.read_bytes()[:40])
        assert result() == 10
