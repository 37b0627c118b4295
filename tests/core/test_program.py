"""`tt.Program` on parts of its cores. ttnn is real, and no device is opened."""

import pytest

pytestmark = pytest.mark.slow  # importing ttnn and torch

KERNEL = "void kernel_main() {}"


def test_each_kernel_has_its_own_cores_within_the_programs(monkeypatch):
    import ttnn

    from ttprobe import tt

    sender = tt.cores(1)
    receivers = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(1, 0), ttnn.CoreCoord(2, 0))])
    program = tt.Program(tt.cores(3))
    program.reader(KERNEL, cores=sender)
    program.reader(KERNEL, cores=receivers)
    program.writer(KERNEL)
    program.buffer(0, 1, cores=receivers)
    program.semaphore(cores=sender)
    with pytest.raises(ValueError, match=r"Core \(1, 0\) already has a writer"):
        program.writer(KERNEL, cores=receivers)
    with pytest.raises(ValueError, match=r"core \(3, 0\), which is not one of the program's"):
        program.compute(KERNEL, cores=tt.cores(4))

    launched = []
    monkeypatch.setattr(ttnn, "generic_op", lambda tensors, descriptor: launched.append(descriptor))
    program.run(None)
    parts = (*launched[0].kernels, *launched[0].cbs, *launched[0].semaphores)
    assert [each.core_ranges for each in parts] == [sender, receivers, tt.cores(3), receivers, sender]
