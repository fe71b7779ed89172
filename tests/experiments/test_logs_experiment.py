import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")
def test_logs(run_quickly):
    output = run_quickly("logs")
    assert output.table("warnings", levels=2).share.tolist() == [0, 1]
    assert (output.table("reading").MB > 0).all()
