#pragma once

namespace ptx {
using emulator::commit_copies;
template <int BYTES>
DEVICE void copy_async(void* to, const void* from, bool exists) { emulator::copy_async(to, from, BYTES, exists); }
template <int PENDING>
DEVICE void wait_copies() { emulator::wait_copies(PENDING); }
}  // namespace ptx
