// A Host for tests, in which an agent's parts can be made and destroyed.
#ifndef FLEETPROF_AGENT_SESSION_TEST_HOST_H_
#define FLEETPROF_AGENT_SESSION_TEST_HOST_H_

#include <atomic>
#include <chrono>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "agent/session/controller.h"
#include "agent/session/host.h"

namespace fleetprof::agent {

class TestHost : public Host {
 public:
  explicit TestHost(std::map<std::string, std::string> variables) : variables_(std::move(variables)) {}

  void lock() override { gate_.lock(); }
  void unlock() override { gate_.unlock(); }
  void SetAnnotating(bool on) override { annotating = on; }
  void SetSessionActive(bool on) override { session_active = on; }
  std::map<std::string, std::string> Labels() override { return {{"team", "search"}}; }
  std::string RuntimeFolder() override { return ""; }
  std::string Key() override { return ""; }
  void Warn(const std::string& /*message*/) override { ++warnings; }

  const char* Variable(const char* name) override {
    const auto entry = variables_.find(name);
    return entry != variables_.end() ? entry->second.c_str() : nullptr;
  }

  void AtExit(void (*handler)(void*), void* argument) override {
    const std::lock_guard lock(mutex_);
    exit_handlers_.emplace_back(handler, argument);
  }

  void RunExitHandlers() {
    std::unique_lock lock(mutex_);
    const auto handlers = exit_handlers_;
    lock.unlock();
    for (const auto& [handler, argument] : handlers) handler(argument);
  }

  std::atomic<bool> annotating = false;
  std::atomic<bool> session_active = false;
  std::atomic<bool> out_of_threads = false;
  std::atomic<int> warnings = 0;

 private:
  struct Thread {
    std::atomic<bool> ended = false;
    std::jthread thread;
  };

  bool StartThread(const char* /*name*/, std::function<void()> body) override {
    const std::lock_guard lock(mutex_);
    // A thread keeps its stack until it is joined, and a long run would use up the process's mappings.
    threads_.remove_if([](const Thread& each) { return each.ended.load(); });
    if (out_of_threads) return false;
    Thread& added = threads_.emplace_back();
    added.thread = std::jthread([&ended = added.ended, body = std::move(body)]() mutable {
      std::exchange(body, nullptr)();
      ended = true;
    });
    return true;
  }

  const std::map<std::string, std::string> variables_;
  std::mutex gate_;
  std::mutex mutex_;
  std::vector<std::pair<void (*)(void*), void*>> exit_handlers_;
  std::list<Thread> threads_;
};

// An agent without its loader.
struct TestAgent {
  explicit TestAgent(std::map<std::string, std::string> variables = {}, Sources given = {})
      : host(std::move(variables)), sources(std::move(given)) {}

  void Annotate(std::string_view name, int count = 1) {
    for (int i = 0; i < count; ++i) recorder.End(recorder.Begin({}, name));
  }

  Recorder recorder{Clock::Best()};
  TestHost host;
  Sources sources;
  Core core{host, recorder, sources};
  Controller control{core};
};

// Polls for up to a minute.
template <typename Condition>
bool Eventually(Condition condition) {
  for (int tries = 0; tries < 60'000; ++tries) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_TEST_HOST_H_
