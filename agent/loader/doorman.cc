#include "agent/loader/doorman.h"

#include <unistd.h>

#include <algorithm>

#include "agent/loader/environment.h"
#include "agent/loader/threads.h"

namespace fleetprof::loader {
namespace {

constexpr size_t kMaxWatchedConnections = 256;

}  // namespace

void Doorman::Start(const Listeners::Complain& complain) {
  if (!listeners_.Open(complain) || StartThread("fleetprof-idle", [this] { WaitForFirstCaller(); })) return;
  listeners_.Close();
  complain("cannot start a thread, so this process cannot be captured.");
}

void Doorman::WaitForFirstCaller() {
  listeners_.WaitForCaller(Warn);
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
  left_behind_ = listeners_;
  if (TakePrivateDescriptors(listeners_.Descriptors())) {
    has_private_table_.store(true);
    RunErrand([&] { left_behind_.Close(); });
  } else {
    connections_.resize(kMaxWatchedConnections);
  }
  const abi::Serve serve = open_service_();
  while (true) {
    listeners_.WaitForCaller([&](const std::string& message) { RunErrand([&] { Warn(message); }); });
    const int fd = listeners_.Accept();
    if (fd < 0) continue;
    const auto slot = std::ranges::find_if(connections_, [](const Descriptor& old) { return !old || old.IsLost(); });
    if (slot != connections_.end()) *slot = Descriptor::Watch(fd);
    if (serve != nullptr) {
      serve(fd);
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
