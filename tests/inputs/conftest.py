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
