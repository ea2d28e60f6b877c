// Lets a limited number of tasks work at once, in the order in which they asked.
//
//   const Turns::Turn turn = co_await turns.Take();   // until it is destroyed
//
// A turn that shows no progress for a while lapses: its task carries on, but no longer counts. So targets that are dead
// or frozen cannot use up the limit. It must outlive Loop::Run.
#ifndef FLEETPROF_CLIENT_ASYNC_TURNS_H_
#define FLEETPROF_CLIENT_ASYNC_TURNS_H_

#include <atomic>
#include <list>
#include <memory>
#include <stop_token>

#include "absl/time/time.h"
#include "client/async/loop.h"

namespace fleetprof::client {

class Turns {
  struct State;

 public:
  class Turn {
   public:
    Turn(Turn&&) = default;
    Turn& operator=(Turn&&) = delete;
    ~Turn();

    // Puts off the lapse. Thread-safe.
    void NoteProgress() const;

   private:
    friend class Turns;
    explicit Turn(std::shared_ptr<State> state) : state_(std::move(state)) {}

    std::shared_ptr<State> state_;
  };

  Turns(Loop& loop, size_t limit, absl::Duration lapse = absl::InfiniteDuration())
      : loop_(loop), free_(limit), lapse_(lapse) {}
  Turns(const Turns&) = delete;
  Turns& operator=(const Turns&) = delete;

  Task<Turn> Take();

 private:
  struct State {
    explicit State(Turns& owner) : turns(owner) {}

    Turns& turns;
    std::stop_source ended;
    std::atomic<bool> progressed = false;
  };

  Task<> AwaitLapse(std::shared_ptr<State> state);
  void End(const State& state);

  Loop& loop_;
  size_t free_;
  const absl::Duration lapse_;
  std::list<std::stop_source> waiting_;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_ASYNC_TURNS_H_
