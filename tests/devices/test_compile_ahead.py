from concurrent.futures import wait

from gpudash.devices import nvrtc
from gpudash.devices.compile_ahead import CompileAhead
from gpudash.devices.launch import Kernel


def test_other_processes_fill_the_cache_once_and_an_error_waits_for_whoever_needs_it(home):
    (home / "cache" / "cubins").unlink()
    good, bad = Kernel("timer/spin.cu"), Kernel("gemm/pad_lines.cu")
    compiler = CompileAhead("sm_80")
    jobs = compiler.start([good, bad])
    assert len(jobs) == 2 and [job.exception() for job in wait(jobs).done] == [None, None]
    assert nvrtc.is_cached(good, "sm_80") and not nvrtc.is_cached(bad, "sm_80")
    assert not compiler.start([good, bad]) and not CompileAhead("sm_80").start([good])
