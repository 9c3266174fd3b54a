// Runs a grid. Between barriers, each warp runs as far as it can before the next one starts, which
// is the order most likely to expose a missing barrier. A thread that polls an mbarrier in vain gives
// way; when nothing else can move either, the block's clock jumps, so a bounded wait ends at once.
#include <chrono>
#include <cstdarg>
#include <cstdio>

#include "runtime.h"

DEFINE_FIBER_SWITCH

namespace emulator {

Launch* launch;
Thread threads[MAX_THREADS];
int current;
alignas(64) char stacks[MAX_THREADS][STACK_BYTES];

namespace {

Fiber scheduler;
Dim3 block;
bool in_thread;
struct Failed {};

constexpr std::uint64_t SECOND_NS = 1'000'000'000, LONGEST_WAIT_NS = 60 * SECOND_NS;
bool progressed;
std::uint64_t stalled_ns;

void suspend(Thread::State state, const void* where) {
  Thread& thread = threads[current];
  thread.state = state;
  thread.waiting_at = where;
  thread.fiber.switch_to(scheduler);
}

void resume(int index) {
  current = index;
  in_thread = true;
  scheduler.switch_to(threads[index].fiber);
  in_thread = false;
  if (launch->failure[0]) throw Failed{};
}

void thread_body() {
  launch->entry(launch->args);
  if (!threads[current].copies.empty()) fail(nullptr, "a thread ended with cp.async in flight");
  suspend(Thread::DONE, nullptr);
}

std::uint64_t in_order(std::uint64_t index, std::uint64_t count) {
  return launch->reverse ? count - 1 - index : index;
}

void run_warp(int first, int lanes) {
  for (Thread* warp = threads + first;;) {
    int arrived = 0, giving_way = 0;
    const Thread* leader = nullptr;
    for (int each = 0; each < lanes; ++each) {
      const int lane = in_order(each, lanes);
      if (warp[lane].state == Thread::RUNNABLE) resume(first + lane);
      giving_way += warp[lane].state == Thread::GIVING_WAY;
      if (warp[lane].state != Thread::AT_COLLECTIVE) continue;
      if (!leader) leader = warp + lane;
      arrived += warp[lane].collective == leader->collective;
    }
    if (!leader || giving_way) return;
    if (arrived != WARP) fail(leader->waiting_at, "only %d lanes reached a warp instruction", arrived);
    current = first;
    leader->collective(warp);
    for (int lane = 0; lane < WARP; ++lane) warp[lane].state = Thread::RUNNABLE;
  }
}

void run_to_barrier(int count) {
  const int warps = (count + WARP - 1) / WARP;
  for (;;) {
    progressed = false;
    for (int each = 0; each < warps; ++each) {
      const int first = in_order(each, warps) * WARP;
      run_warp(first, count - first < WARP ? count - first : WARP);
    }
    const Thread* polling = nullptr;
    for (Thread* thread = threads; thread < threads + count; ++thread) {
      if (thread->state != Thread::GIVING_WAY) continue;
      thread->state = Thread::RUNNABLE;
      polling = thread;
    }
    if (!polling) return;
    if (!progressed) stalled_ns += SECOND_NS;
    if (stalled_ns > LONGEST_WAIT_NS) fail(polling->waiting_at, "a wait that never ends and has no bound");
  }
}

void run_block(std::uint64_t index) {
  const Dim3 grid = launch->grid;
  block = {unsigned(index % grid.x), unsigned(index / grid.x % grid.y),
           unsigned(index / grid.x / grid.y)};
  begin_shared();
  begin_global(index);
  begin_tensor_copies();
  begin_wgmma();
  stalled_ns = 0;
  const int count = launch->threads;
  for (int each = 0; each < count; ++each) {
    threads[each].state = Thread::RUNNABLE;
    threads[each].copies.clear();
    threads[each].committed_groups = 0;
    threads[each].fiber.prepare(stacks[each], STACK_BYTES, thread_body);
  }
  for (int waiting = count; waiting;) {
    run_to_barrier(count);
    waiting = 0;
    const void* barrier = nullptr;
    for (int each = 0; each < count; ++each) {
      if (threads[each].state != Thread::AT_BARRIER) continue;
      threads[each].state = Thread::RUNNABLE;
      barrier = threads[each].waiting_at;
      ++waiting;
    }
    if (waiting && waiting != count) fail(barrier, "only %d threads reached a barrier", waiting);
    pass_barrier();
    share_within_block();
    tally_requests();
  }
  end_wgmma();
  end_tensor_copies();
}

}  // namespace

void fail(const void* where, const char* format, ...) {
  char what[160];
  va_list values;
  va_start(values, format);
  std::vsnprintf(what, sizeof what, format, values);
  va_end(values);
  std::snprintf(launch->failure, sizeof launch->failure, "%s (block %u,%u, thread %d)", what,
                block.x, block.y, current);
  launch->failed_at = where;
  if (in_thread) suspend(Thread::DONE, where);  // and is never resumed
  throw Failed{};
}

void join_warp(const void* where, Collective collective) {
  threads[current].collective = collective;
  suspend(Thread::AT_COLLECTIVE, where);
}

void give_way(const void* where) { suspend(Thread::GIVING_WAY, where); }
void note_progress() { progressed = true; }
void trap() { fail(CALLER, "the kernel trapped"); }

void sync_warp() {
  join_warp(CALLER, [](Thread* warp) {
    pass_warp_barrier((warp - threads) / WARP);
    share_within_warp((warp - threads) / WARP);
  });
}

void sync_block() { suspend(Thread::AT_BARRIER, CALLER); }
Dim3 thread_index() { return {unsigned(current), 0, 0}; }
Dim3 block_index() { return block; }
Dim3 block_size() { return {launch->threads, 1, 1}; }
Dim3 grid_size() { return launch->grid; }

std::uint64_t now_ns() {
  if (has_mbarriers()) return stalled_ns;
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

extern "C" void emulator_run(Launch* wanted) {
  launch = wanted;
  try {
    if (launch->threads > MAX_THREADS || launch->shared_bytes > MAX_SHARED_BYTES)
      fail(nullptr, "the block is larger than any GPU allows");
    begin_launch();
    for (std::uint64_t each = 0; each < launch->block_count; ++each)
      run_block(launch->first_block + in_order(each, launch->block_count));
  } catch (Failed) {
  }
}

}  // namespace emulator
