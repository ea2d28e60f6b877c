// What sessions need from the process that they run in. The loader provides it, and tests have their own.
#ifndef FLEETPROF_AGENT_SESSION_HOST_H_
#define FLEETPROF_AGENT_SESSION_HOST_H_

#include <chrono>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "agent/out_of_memory/survive.h"
#include "agent/sources/source.h"

namespace fleetprof::agent {

// Whether a thread of Host::Run has been started, and has not ended.
inline bool IsBusy(const std::future<void>& thread) {
  return thread.valid() && thread.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

// Thread-safe.
class Host : public ForkGate {
 public:
  // Runs `body` on a new thread that shares the application's descriptors and takes none of its signals. The future
  // is ready when the body has returned and is destroyed. It is not valid() if no thread could be made.
  // If the body runs out of memory, the future's get() throws that. A body that nobody waits for so must catch its own.
  template <typename Body>
  std::future<void> Run(const char* thread_name, Body body) {
    try {
      auto done = std::make_shared<std::promise<void>>();
      std::future<void> future = done->get_future();
      const auto live = [done](std::function<void()>& work) {
        PrepareToSurvive();
        try {
          std::exchange(work, nullptr)();
          done->set_value();
        } catch (const std::bad_alloc&) {
          done->set_exception(std::current_exception());
        }
      };
      if (StartThread(thread_name, std::bind_front(live, std::function<void()>(std::move(body))))) return future;
      return {};
    } catch (const std::bad_alloc&) {
      return {};
    }
  }

  // The same, but where the kernel allows, the thread has descriptors of its own. The application can then neither
  // close them, nor put its own files in their place, nor pass them to a child. The body must not call Run or Warn.
  std::future<void> RunApart(const char* thread_name, std::function<void()> body) {
    return Run(thread_name, [this, body = std::move(body)] {
      TakePrivateDescriptors();
      body();
    });
  }

  // Like atexit: it runs before the destructors of the libraries that are loaded by now. Forked children run it too.
  virtual void AtExit(void (*handler)(void*), void* argument) = 0;

  // What fleetprof_recording() and fleetprof_session_active() return.
  virtual void SetAnnotating(bool annotating) = 0;
  virtual void SetSessionActive(bool active) = 0;

  // FLEETPROF_LABELS, as the program has changed them since.
  virtual std::map<std::string, std::string> Labels() = 0;

  // A variable as it was when the process started or forked, or null. The environment itself is not safe to read while
  // the application runs.
  virtual const char* Variable(const char* name) = 0;

  // Where the process is registered, and its key there. The folder is empty if it is not.
  virtual std::string RuntimeFolder() = 0;
  virtual std::string Key() = 0;

  // One line on stderr, for a mistake that no client can be told of.
  virtual void Warn(const std::string& message) = 0;

 private:
  virtual void TakePrivateDescriptors() {}
  virtual bool StartThread(const char* name, std::function<void()> body) = 0;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_HOST_H_
