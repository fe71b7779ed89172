import gc
import os
import signal

import matplotlib
from hypothesis import HealthCheck, settings

matplotlib.use("agg")

# The test workers, which inherit this, fill the cores already: BLAS threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# The compiler leaves millions of objects alive, and each full collection walks them all.
gc.set_threshold(100_000, 50, 100)
# A background job inherits a deaf ear for Ctrl-C, and the tests of it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# No deadline: the first example of a test may wait for the compiler.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
