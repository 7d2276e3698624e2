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


def test_a_changed_source_is_compiled_again_and_a_damaged_file_is_named(tmp_path):
    package, cache = Path(modgirt.__file__).parent, tmp_path / "cache"
    kernel = shutil.copytree(package / "kernel", tmp_path / "modgirt" / "kernel")
    shutil.copy(package / "errors.py", kernel.parent)
    (kernel.parent / "__init__.py").touch()
    (kernel / "caller.py").write_text(CALLER)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}

    def run():
        command = [sys.executable, "-c", RUN]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    for value in (3.0, 5.0):
        (kernel / "constant.py").write_text(CONSTANT.format(value))
        assert float(run().stdout) == 2 * value
    for suffix in ("nbc", "nbi"):
        for file in cache.rglob(f"*.{suffix}"):
            file.write_bytes(file.read_bytes()[:40])
        assert f"is damaged. Delete the .nbi and .nbc files under {cache}" in run().stderr
