// The Host that libfleetprof.so provides.
#ifndef FLEETPROF_AGENT_ENGINE_LOADER_HOST_H_
#define FLEETPROF_AGENT_ENGINE_LOADER_HOST_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "agent/loader/abi.h"
#include "agent/out_of_memory/survive.h"
#include "agent/session/host.h"

namespace fleetprof::agent {

class LoaderHost : public Host {
 public:
  explicit LoaderHost(const abi::LoaderCalls& loader) : loader_(loader) {}

  void lock() override { loader_.lock_fork(); }
  void unlock() override { loader_.unlock_fork(); }
  void AtExit(void (*handler)(void*), void* argument) override { loader_.at_exit(handler, argument); }
  void SetAnnotating(bool annotating) override { loader_.set_annotating(annotating); }
  void SetSessionActive(bool active) override { loader_.set_session_active(active); }
  const char* Variable(const char* name) override { return loader_.variable(name); }
  std::string RuntimeFolder() override { return loader_.runtime_folder(); }
  std::string Key() override { return loader_.key(); }
  void Warn(const std::string& message) override { Warn(message.c_str()); }
  void Warn(const char* message) { loader_.warn(message); }

  std::map<std::string, std::string> Labels() override {
    std::vector<std::string> texts;
    bool is_whole = true;
    auto take = [&](const char* text) { is_whole &= Survives([&] { texts.emplace_back(text); }); };
    loader_.labels(abi::TextSink::Of(take));
    if (!is_whole) throw std::bad_alloc();
    std::map<std::string, std::string> labels;
    for (size_t i = 0; i + 1 < texts.size(); i += 2) labels[texts[i]] = texts[i + 1];
    return labels;
  }

 private:
  using Body = std::function<void()>;

  void TakePrivateDescriptors() override { loader_.take_private_descriptors(); }

  bool StartThread(const char* name, Body body) override {
    auto owned = std::make_unique<Body>(std::move(body));
    const auto run = [](void* argument) { (*std::unique_ptr<Body>(static_cast<Body*>(argument)))(); };
    if (!loader_.start_thread(name, run, owned.get())) return false;
    std::ignore = owned.release();
    return true;
  }

  const abi::LoaderCalls& loader_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_ENGINE_LOADER_HOST_H_
