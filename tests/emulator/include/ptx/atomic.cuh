#pragma once

namespace ptx {
using emulator::count_up_to;
}  // namespace ptx
