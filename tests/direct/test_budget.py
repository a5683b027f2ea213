"""How much memory is free, and what happens when it is too little."""

import pytest
import torch
from agent import budget
from agent.reference import precisions, unrounded
from agent.reference.evaluate import Evaluation
from recording import assert_same, randn, recorded, value

MB = 1 << 20


@pytest.fixture(autouse=True)
def without_readings(monkeypatch):
    monkeypatch.setattr(budget, "_readings", {})
    monkeypatch.setattr(budget, "_READING_SECONDS", -1)


def machine(root, files):
    for name, text in {"proc/meminfo": "MemFree: 1 kB\nMemAvailable: 921600 kB\n", **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(str(text))
    return budget.free_on_host(root) / MB


def test_without_a_limit_it_is_what_the_machine_has(tmp_path):
    unlimited = {"proc/self/cgroup": "0::/job\n", "sys/fs/cgroup/job/memory.max": "max\n"}
    assert machine(tmp_path, unlimited) == 900


def test_the_limit_of_an_outer_cgroup_counts_and_cached_files_do_not(tmp_path):
    files = {
        "proc/self/cgroup": "0::/job/step\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
        "sys/fs/cgroup/job/memory.max": 500 * MB,
        "sys/fs/cgroup/job/memory.current": 450 * MB,
        "sys/fs/cgroup/job/memory.stat": (
            f"file_mapped {10 * MB}\ninactive_file {70 * MB}\nactive_file {40 * MB}\n"
        ),
    }
    assert machine(tmp_path, files) == 150


def test_a_container_of_the_first_version_has_its_cgroup_at_the_root(tmp_path):
    files = {
        "proc/self/cgroup": "5:cpu,cpuacct:/docker/a:b\n4:memory:/docker/a:b\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": 300 * MB,
        "sys/fs/cgroup/memory/memory.usage_in_bytes": 200 * MB,
        "sys/fs/cgroup/memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {20 * MB}\n",
    }
    assert machine(tmp_path, files) == 120


def test_what_can_be_computed_again_is_dropped_before_a_claim_is_refused(monkeypatch):
    ref = recorded(lambda x: x.exp().sin(), randn(8)).outputs[0]
    run = Evaluation(precisions.EAGER, lambda _: True)
    before = run.tensor(ref)
    monkeypatch.setattr(budget, "free_on_host", lambda: (100 if run.rows else 400) * MB)
    budget.claim(200 * MB, "cpu")
    assert not run.rows
    with pytest.raises(budget.ShortOfMemoryError, match="need another 210 MB of memory"):
        budget.claim(200 * MB, "cpu", owed=0)
    assert_same(run.tensor(ref), before)


def test_a_shortage_is_not_taken_for_an_op_without_float64(monkeypatch):
    ref = recorded(lambda x: x.flip(0), randn(MB)).outputs[0]
    monkeypatch.setattr(budget, "free_on_host", lambda: 106 * MB)
    with pytest.raises(budget.ShortOfMemoryError):
        Evaluation(precisions.FLOAT64).tensor(ref)
    assert not ref.storage.step.stays_narrow


def test_a_reading_of_free_memory_serves_only_a_small_share_of_it(monkeypatch):
    free = iter([896 * MB, 0, 0])
    monkeypatch.setattr(budget, "free_on_host", lambda: next(free))
    monkeypatch.setattr(budget, "_READING_SECONDS", 3600)
    for _ in range(10):
        budget.claim(10 * MB, "cpu")
    with pytest.raises(budget.ShortOfMemoryError):
        budget.claim(10 * MB, "cpu")


def lowered_run(function, *values):
    outputs = recorded(function, *values).outputs
    return outputs, unrounded.Unrounded(set(), {}, outputs, []).run(0)


def test_a_cast_of_a_weight_takes_no_room_in_float64():
    cast = torch.ops.prims.convert_element_type.default
    weight = randn(6, 4)
    outputs, run = lowered_run(
        lambda w: (cast(w, torch.bfloat16), cast(w[:3], torch.half), cast(w * 9, torch.int32)),
        weight,
    )
    for ref in outputs:
        assert_same(run.tensor(ref), value(ref, precisions.FLOAT64))
    assert_same(run.tensor(outputs[0]), weight.double())
    assert run.rows[outputs[0].storage].data_ptr() == weight.data_ptr()


def test_a_saved_tensor_is_dropped_after_it_is_read_and_can_be_read_again(monkeypatch):
    monkeypatch.setattr(unrounded, "_RECENT_BYTES", 0)
    (first, last), run = lowered_run(lambda x: (y := x.exp(), y.sin()), randn(8))
    before = run.saved_tensor(last)
    run.saved_tensor(first)
    assert set(run.rows) == {first.storage}
    assert_same(run.saved_tensor(last), before)
