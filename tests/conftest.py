import matplotlib
from hypothesis import HealthCheck, settings

matplotlib.use("agg")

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
