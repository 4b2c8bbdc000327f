import os
from pathlib import Path

import pytest
from graphics import x_server


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Every test runs in an empty folder of its own."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def cache_folder(tmp_path_factory):
    """The user's own cache stays as it is."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def imports():
    """The folder of real PyTorch traces from GPUs, which are not ours to ship."""
    folder = os.environ.get("WEFT_IMPORTS")
    if not folder:
        pytest.skip("WEFT_IMPORTS does not name a folder of real PyTorch traces")
    return Path(folder)


@pytest.fixture(scope="session")
def exports():
    """The folder of real Nsight Systems exports, which are not ours to ship."""
    folder = os.environ.get("WEFT_EXPORTS")
    if not folder:
        pytest.skip("WEFT_EXPORTS does not name a folder of real Nsight Systems exports")
    assert list(Path(folder).glob("*.sqlite")), f"WEFT_EXPORTS names {folder}, which has none"
    return Path(folder)


@pytest.fixture(scope="session")
def display(tmp_path_factory):
    """The environment for a program that opens a window: pass it as `env`."""
    with x_server(tmp_path_factory.mktemp("display")) as environment:
        yield environment
