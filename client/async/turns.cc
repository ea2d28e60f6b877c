#include "client/async/turns.h"

namespace fleetprof::client {

Turns::Turn::~Turn() {
  if (state_ != nullptr) state_->turns.End(*state_);
}

void Turns::Turn::NoteProgress() const { state_->progressed = true; }

Task<Turns::Turn> Turns::Take() {
  if (free_ > 0) {
    --free_;
  } else {
    co_await loop_.Until(waiting_.emplace_back().get_token());
  }
  const auto state = std::make_shared<State>(*this);
  if (lapse_ != absl::InfiniteDuration()) loop_.Spawn(AwaitLapse(state));
  co_return Turn(state);
}

Task<> Turns::AwaitLapse(std::shared_ptr<State> state) {
  do {
    co_await loop_.Until(loop_.Now() + lapse_, state->ended.get_token());
  } while (state->progressed.exchange(false));
  End(*state);
}

void Turns::End(const State& state) {
  if (!state.ended.request_stop()) return;
  if (waiting_.empty()) {
    ++free_;
  } else {
    waiting_.front().request_stop();
    waiting_.pop_front();
  }
}

}  // namespace fleetprof::client
