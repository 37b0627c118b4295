"""Meshes on ttnn's mock device."""

from authors.pages import page, python_files

# The mock computes nothing, so tensors that ttnn has dealt out on the host stand for a call's output.
PLACED = """

from ttprobe import Tolerance, tt
from ttprobe._worker.precision import precision_of
from ttprobe._worker.trial import FIRST_CALL, Trial

whole, make_tensors = torch.randn(64, 128).bfloat16(), setup_tensors


def wrongness(*results, expected=whole, ops=None):
    trial = Trial("op", 0, Variant(print, reset=print), Tolerance(), print, None)
    trial.ops = ops
    trial.expected = None if expected is None else [expected.float().numpy()]
    hosts = [trial.check(*each) for each in zip(results, (FIRST_CALL, "second call"))]
    assert trial.wrongness() or torch.equal(hosts[0], whole)
    return trial.wrongness() or ""


@hookimpl
def setup_tensors(device, case):
    split, copied = ttnn.ShardTensorToMesh(device, -1), ttnn.ReplicateTensorToMesh(device)
    bad = whole.clone()
    bad[3, 100] = 99
    assert not wrongness(ttnn.from_torch(whole, mesh_mapper=split))
    by_rows = ttnn.ShardTensor2dMesh(device, (1, 2), (None, 0))
    assert not wrongness(ttnn.from_torch(whole, mesh_mapper=by_rows))
    assert wrongness(ttnn.from_torch(bad, mesh_mapper=split)).endswith("at [3, 100], on chip 1 at (0,1)")

    alike = ttnn.from_torch(whole, mesh_mapper=copied)
    unlike = ttnn.from_torch(torch.cat([whole, bad]), mesh_mapper=ttnn.ShardTensorToMesh(device, 0))
    unlike.update_tensor_topology(alike.tensor_topology())
    assert not wrongness(alike, alike)
    assert wrongness(alike, unlike).endswith("on chip 1 at (0,1)")
    assert "replicas differ" in wrongness(unlike, expected=None)

    def ops_of_a_linear(*mappers):
        x, w = (
            ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, device=device, mesh_mapper=mapper)
            for values, mapper in zip((whole, whole.T), mappers)
        )
        found = []
        with tt.around_ops(lambda op: found.append(precision_of(op))):
            ttnn.linear(x, w)
        return found

    halves = ttnn.from_torch(torch.cat([whole / 2] * 2, -1), mesh_mapper=split)
    assert not wrongness(halves, halves, ops=ops_of_a_linear(split, ttnn.ShardTensorToMesh(device, 0)))
    assert "scale" in wrongness(halves, ops=ops_of_a_linear(copied, split))

    tensors = make_tensors(device, case)
    tt.refill(tensors[3], tensors[1])
    tt.poison(tensors[3])
    assert [placement.dim for placement in tensors[3].tensor_topology().placements()] == [-1]
    return tensors
"""


def test_the_documented_linear_compiles_on_a_p300_and_placements_are_followed(probe):
    source = python_files(page("meshes.md"))["parallel_linear.py"]
    outcome = probe("check", probe.write("linear.py", source + PLACED), "--board", "p300", timeout=900)
    (record,) = outcome.cases
    assert (record["status"], record["message"]) == ("compiled", None)
    assert (record["device"]["mesh"], record["outputs"][0]["shape"]) == ([1, 2], [32, 256])
