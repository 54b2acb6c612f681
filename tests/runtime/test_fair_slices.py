from hypothesis import given
from hypothesis import strategies as st

from nbnn_cli.runtime.threads import fair_slices, slices


@given(st.integers(0, 400), st.integers(1, 40), st.integers(1, 16))
def test_threads_get_every_item_once_and_end_together(count, size, threads):
    runs = list(fair_slices(range(count), size, threads))
    assert [item for run in runs for item in run] == list(range(count))
    assert all(0 < len(run) <= size for run in runs)
    loads = [0] * threads
    for run in runs:
        loads[loads.index(min(loads))] += len(run)
    assert max(loads) - min(loads) <= 1


def test_one_thread_gets_whole_batches():
    assert list(fair_slices(range(70), 32, 1)) == list(slices(range(70), 32))
