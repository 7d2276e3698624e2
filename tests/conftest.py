import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference_data():
    """The folder of real surveys and reference results, which the licences keep out of git."""
    folder = os.environ.get("MODGIRT_DATA")
    if folder is None:
        pytest.skip("set MODGIRT_DATA to the folder of reference data")
    return Path(folder)
