import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from planum.studies.speech import spans

masks = st.lists(st.booleans(), min_size=30, max_size=30).map(np.array)


@given(masks, masks)
def test_span_arithmetic_agrees_with_masks(first, second):
    a, b = spans.runs(first).astype(float), spans.runs(second).astype(float)
    assert np.array_equal(spans.intersect(a, b), spans.runs(first & second))
    assert np.array_equal(spans.subtract(a, b), spans.runs(first & ~second))
    assert np.array_equal(spans.holder(a, np.arange(30) + 0.5) >= 0, first)


@given(masks, st.integers(1, 4))
def test_windows_are_whole_apart_and_as_many_as_fit(mask, size):
    runs = spans.runs(mask).astype(float)
    windows = spans.cut(runs, size)
    assert len(windows) == sum((stop - start) // size for start, stop in runs)
    assert all(mask[int(start) : int(stop)].sum() == size for start, stop in windows)
    assert (windows[1:, 0] >= windows[:-1, 1]).all()
    assert spans.holds(runs, windows).all()
