"""Work on the host that does not hold Python's lock."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import cpu_count

import numpy as np

_PARTS_PER_CORE = 4  # More than one, since some rows take far longer than others.


def share_out(work: Callable[[np.ndarray], None], rows: np.ndarray) -> None:
    """Call `work` on parts of these row numbers, on every core."""
    cores = cpu_count()
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(work, np.array_split(rows, _PARTS_PER_CORE * cores)))
