import numpy as np
import psutil

from relatrix_models.data.mapped import scratch


def own_bytes():
    memory = psutil.Process().memory_info()
    return memory.rss - memory.shared


def test_a_large_scratch_array_holds_its_values_outside_the_process():
    before, array = own_bytes(), scratch((5_000, 2, 2_501), np.float32)
    array[:] = np.arange(2_501)
    assert own_bytes() - before < array.nbytes / 2
    assert (array[0, 0, 1], array[-1, -1, -1]) == (1, 2_500)
