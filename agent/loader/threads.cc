#include "agent/loader/threads.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "agent/out_of_memory/survive.h"
#include "agent/own_stack/own_stack.h"
#include "local/registry.h"

namespace fleetprof::loader {
namespace {

struct Launch {
  const char* name;
  std::function<void()> body;
};

void* Run(void* argument) {
  const std::unique_ptr<Launch> launch(static_cast<Launch*>(argument));
  prctl(PR_SET_NAME, launch->name);
  agent::PrepareToSurvive();
  launch->body();
  return nullptr;
}

// A thread may get its stack, and then find nothing for a heap of its own. It could not even throw.
bool HasRoomForThread() {
  size_t bytes = 0;
  pthread_attr_t defaults;
  if (pthread_attr_init(&defaults) != 0) return false;
  pthread_attr_getstacksize(&defaults, &bytes);
  pthread_attr_destroy(&defaults);
  bytes += size_t{1} << 20;
  void* const room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return room != MAP_FAILED && munmap(room, bytes) == 0;
}

bool HasApplicationThreads() {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir("/proc/self/task"), closedir);
  if (listing == nullptr) return true;
  bool found = false;
  while (const dirent* entry = readdir(listing.get())) {
    if (entry->d_name[0] == '.') continue;
    // "TID (NAME) STATE ...". A thread that is gone by now may have started another.
    const std::string stat = local::ReadSmallFile(std::string("/proc/self/task/") + entry->d_name + "/stat");
    const size_t name_end = stat.rfind(") ");
    found |=
        name_end == std::string::npos || (stat[name_end + 2] != 'Z' && stat.find(" (fleetprof-") == std::string::npos);
  }
  return found;
}

void OnMainThreadExit(void* /*unused*/) {
  StartThread("fleetprof-last", [] {
    for (bool has_others = true; !agent::Survives([&] { has_others = HasApplicationThreads(); }) || has_others;)
      usleep(100'000);
    std::exit(0);
  });
}

}  // namespace

bool StartThread(const char* name, std::function<void()> body) {
  if (!HasRoomForThread() || !agent::PrepareToSurvive()) return false;
  auto* const launch = new (std::nothrow) Launch{name, std::move(body)};
  if (launch == nullptr) return false;
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const bool started = fleetprof::agent::StartOnOwnStack(Run, launch);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!started) delete launch;
  return started;
}

bool CanStartThreads(size_t count) {
  std::mutex gate;
  std::vector<pthread_t> started;
  started.reserve(count);
  const auto wait = [](void* closed) -> void* {
    const std::lock_guard passing(*static_cast<std::mutex*>(closed));
    return nullptr;
  };
  gate.lock();
  for (pthread_t thread{}; started.size() < count && pthread_create(&thread, nullptr, wait, &gate) == 0;)
    started.push_back(thread);
  gate.unlock();
  for (const pthread_t thread : started) pthread_join(thread, nullptr);
  return started.size() == count;
}

void EndWithApplicationThreads() {
  static pthread_key_t key;
  static const bool has_key = pthread_key_create(&key, OnMainThreadExit) == 0;
  if (has_key) pthread_setspecific(key, &key);
}

}  // namespace fleetprof::loader
