// Checks every load and store. Kernels are built with -fsanitize=thread, which makes g++ call a
// hook before each access, and are then linked to the hooks below instead of ThreadSanitizer's.
#include "runtime.h"

namespace emulator {

void check_access(const void* where, const void* address, std::size_t bytes, bool write) {
  const std::uintptr_t at = reinterpret_cast<std::uintptr_t>(address);
  if (at - reinterpret_cast<std::uintptr_t>(stacks[current]) < STACK_BYTES) return;
  const bool one_instruction = bytes <= 16 && (bytes & (bytes - 1)) == 0;
  if (one_instruction && at % bytes) fail(where, "misaligned %zu-byte access", bytes);
  const std::size_t offset = shared_offset(address);
  if (offset >= MAX_SHARED_BYTES) return check_global(where, address, bytes, write, launch->count_requests);
  check_shared(where, offset, bytes, write);
  if (launch->count_requests && where) note_shared_access(where, offset, bytes);
}

#define ACCESS_HOOKS(BYTES)                                                                      \
  extern "C" void __tsan_read##BYTES(void* at) { check_access(CALLER, at, BYTES, false); }       \
  extern "C" void __tsan_write##BYTES(void* at) { check_access(CALLER, at, BYTES, true); }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
extern "C" void __tsan_read_range(void* at, std::size_t n) { check_access(CALLER, at, n, false); }
extern "C" void __tsan_write_range(void* at, std::size_t n) { check_access(CALLER, at, n, true); }
extern "C" void __tsan_init() {}

// UBSan's checks land here in the same way.
#define UNDEFINED(HANDLER, WHAT) \
  extern "C" void __ubsan_handle_##HANDLER(void*, void*, void*) { fail(CALLER, WHAT); }
UNDEFINED(add_overflow, "integer overflow")
UNDEFINED(sub_overflow, "integer overflow")
UNDEFINED(mul_overflow, "integer overflow")
UNDEFINED(divrem_overflow, "integer division by zero")
extern "C" void __ubsan_handle_negate_overflow(void*, void*) { fail(CALLER, "integer overflow"); }
extern "C" void __ubsan_handle_out_of_bounds(void*, void*) {
  fail(CALLER, "index outside a register array");
}

}  // namespace emulator
