#include "agent/loader/doorman.h"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "agent/loader/environment.h"
#include "agent/loader/threads.h"
#include "agent/out_of_memory/survive.h"
#include "local/spare_descriptors.h"

namespace fleetprof::loader {
namespace {

constexpr size_t kMaxWatchedConnections = 256;

// Repeats a step for as long as it runs out of memory. A caller stays queued meanwhile.
template <typename Step>
void Insist(Step step) {
  while (!agent::Survives(step)) usleep(100'000);
}

// Without these it would abort the process. It starts a thread for each core, up to 16, and some more.
const char* WhatGrpcWouldLack() {
  if (!local::HasSpareDescriptors()) return local::kTooFewDescriptors;
  if (CanStartThreads(std::clamp<long>(sysconf(_SC_NPROCESSORS_CONF), 4, 16) + 12)) return nullptr;
  return "it cannot start enough threads. Raise its limit on processes, or on address space";
}

}  // namespace

void Doorman::Start(const Listeners::Complain& complain) {
  if (!listeners_.Open(complain) || StartThread("fleetprof-idle", [this] { WaitForFirstCaller(); })) return;
  listeners_.Close();
  complain("cannot start a thread, so this process cannot be captured.");
}

void Doorman::WaitForFirstCaller() {
  Insist([&] { listeners_.WaitForCaller(Warn); });
  while (!StartThread("fleetprof-net", [this] { ServeForever(); })) sleep(1);
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return errand_ != nullptr; });
    (*errand_)();
    errand_ = nullptr;
    changed_.notify_all();
  }
}

void Doorman::RunErrand(const std::function<void()>& errand) {
  if (!has_private_table_.load()) return errand();
  const std::lock_guard turn(errand_turn_);
  std::unique_lock lock(mutex_);
  errand_ = &errand;
  changed_.notify_all();
  changed_.wait(lock, [&] { return errand_ == nullptr; });
}

void Doorman::ServeForever() {
  Insist([&] { left_behind_ = listeners_; });
  bool is_apart = false;
  Insist([&] { is_apart = TakePrivateDescriptors(listeners_.Descriptors()); });
  if (is_apart) {
    has_private_table_.store(true);
    RunErrand([&] { left_behind_.Close(); });
  } else {
    Insist([&] { connections_.resize(kMaxWatchedConnections); });
  }
  const auto warn = [&](const std::string& message) { RunErrand([&] { Warn(message); }); };
  std::optional<abi::Serve> serve;
  for (bool has_warned = false;;) {
    Insist([&] {
      listeners_.WaitForCaller(warn);
      if (const char* const lack = serve ? nullptr : WhatGrpcWouldLack(); lack != nullptr) {
        if (!std::exchange(has_warned, true))
          warn(std::string("cannot answer a client: ") + lack + ". The program runs on.");
        usleep(100'000);
      } else if (!serve) {
        serve = open_service_();
      }
    });
    const int fd = listeners_.Accept();
    if (fd < 0) continue;
    const auto slot = std::ranges::find_if(connections_, [](const Descriptor& old) { return !old || old.IsLost(); });
    if (slot != connections_.end()) *slot = Descriptor::Watch(fd);
    if (serve.value_or(nullptr) != nullptr) {
      (*serve)(fd);
    } else {
      close(fd);
    }
  }
}

void Doorman::CloseInChild() {
  (has_private_table_.load() ? left_behind_ : listeners_).Close();
  for (Descriptor& connection : connections_) connection.Close();
}

}  // namespace fleetprof::loader
