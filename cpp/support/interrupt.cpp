#include "support/interrupt.hpp"

#include <utility>

namespace evidens {
namespace {

thread_local Interrupt* watched = nullptr;

}  // namespace

bool Interrupt::requested() {
  if (!requested_ && std::this_thread::get_id() == owner_ &&
      Clock::now() - last_poll_ > kPollInterval) {
    requested_ = poll_();
    last_poll_ = Clock::now();
  }
  return requested_;
}

InterruptScope::InterruptScope(Interrupt* interrupt)
    : previous_(std::exchange(watched, interrupt)) {}

InterruptScope::~InterruptScope() { watched = previous_; }

Interrupt* InterruptScope::current() { return watched; }

void checkpoint() {
  if (watched && watched->requested()) throw Interrupted{};
}

}  // namespace evidens
