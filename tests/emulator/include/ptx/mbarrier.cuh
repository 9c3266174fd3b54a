#pragma once

namespace ptx {
using emulator::init_barrier;
using emulator::phase_ended;
using emulator::shared_address;
DEVICE void arrive(u64* barrier) { emulator::arrive(barrier, 0); }
DEVICE void arrive_expecting(u64* barrier, u32 bytes) { emulator::arrive(barrier, bytes); }
}  // namespace ptx
