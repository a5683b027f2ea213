"""How much memory is free, and what happens when it is too little."""

import pytest
from agent import budget
from agent.reference import precisions
from agent.reference.evaluate import Evaluation
from recording import assert_same, randn, recorded

MB = 1 << 20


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
