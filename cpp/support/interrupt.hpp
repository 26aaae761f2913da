#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace evidens {

/// Thrown by `checkpoint` to unwind a computation that was asked to stop.
struct Interrupted {};

/// The stop request of one call, shared by the threads that work on it.
class Interrupt {
 public:
  /// `poll` says whether to stop. Only the constructing thread calls it, at most every 50 ms.
  explicit Interrupt(bool (*poll)()) : poll_(poll) {}

  bool requested();

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kPollInterval{50};

  bool (*poll_)();
  std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point last_poll_ = Clock::now();
  std::atomic<bool> requested_{false};
};

/// Makes `checkpoint` on this thread watch `interrupt` (which may be null) while it lives.
class InterruptScope {
 public:
  explicit InterruptScope(Interrupt* interrupt);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

  static Interrupt* current();

 private:
  Interrupt* previous_;
};

/// Throws Interrupted if the call should stop. About 30 ns; call it every 0.01 to 50 ms of work.
void checkpoint();

}  // namespace evidens
