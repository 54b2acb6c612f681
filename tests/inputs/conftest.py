import sys
from pathlib import Path

import pytest


@pytest.fixture
def memory_cap():
    """Lets the test allocate 256 MB more than the process has now."""
    if sys.platform != "linux":
        pytest.skip("Only Linux enforces a limit on the address space")
    import resource

    before = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (256 << 20), before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file below the test's folder."""

    def save(name, content=b""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """A folder that the examples of a property test can share."""
    return tmp_path_factory.mktemp("scratch")
