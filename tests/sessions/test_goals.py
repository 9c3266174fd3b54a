"""The table of goals."""

from benchmarks import gpu_goals
from gpudash.sessions.session import Session
from tests.support.logs import result, write_log
from tests.support.machine import ROOT


def test_it_shows_losses_and_never_meets_a_goal_on_part_of_the_cases():
    large, narrow = gpu_goals.PARTS["large"], gpu_goals.NARROW
    records = (result(0, 50, 100, 200), result(1, 125, 200, 100), result(2, 1, 9, 9))
    lines = gpu_goals.table([Session(write_log([*large, *narrow], *records))])
    assert "| 0.95× | 1.26× | 1 | 0.80×, gemm 8192x8192x8192 NN bfloat16 |" in lines[5]
    assert "9.00×, over only 1, MISSED" in lines[4] and "not measured" in lines[6]


def test_the_manual_has_a_row_for_each_goal():
    page = (ROOT / "docs" / "performance.md").read_text()
    assert all("|".join(line.split("|")[:4]) in page for line in gpu_goals.table([]))
