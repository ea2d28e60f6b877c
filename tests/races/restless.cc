// A host that makes threads, forks, runs programs and loads libraries, all at once and while it annotates.
//
// Each line of stdin is "work" or "rest", and is answered with how many rounds its least lucky thread has done. It ends
// with status 1 if one of its children does not exit cleanly within a minute.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "fleetprof/fleetprof.h"

namespace {

[[noreturn]] void Fail(const std::string& why) {
  std::cerr << why << "\n";
  _exit(1);
}

void Annotate(int round) {
  FLEETPROF_STEP("round", round);
  for (int i = 0; i < 20; ++i) FLEETPROF_SCOPE("work", {"i", i});
}

void MakeThreads(int round) {
  fleetprof::Scope handed_over = fleetprof::Scope::Async("handed over");
  const std::jthread first([round, moved = std::move(handed_over)] { Annotate(round); });
  const std::jthread second([round] { fleetprof::Instant("never again " + std::to_string(round)); });
}

void Fork(int round) {
  FLEETPROF_SCOPE("fork");
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    Annotate(round);
    if (round % 3 == 0) execlp("true", "true", nullptr);
    round % 3 == 1 ? _exit(0) : std::exit(0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
    Fail("the child of round " + std::to_string(round) + " ended with status " + std::to_string(status));
}

void LoadLibrary(int round) {
  FLEETPROF_SCOPE("dlopen");
  void* const library = dlopen(round % 2 == 0 ? "libresolv.so.2" : "libutil.so.1", RTLD_NOW);
  if (library == nullptr) Fail(dlerror());
  dlclose(library);
}

}  // namespace

int main() {
  // One thread both forks and loads: a child that was forked in the middle of a dlopen is broken with no agent at all.
  constexpr std::array kJobs = {Annotate, MakeThreads,
                                +[](int round) { round % 4 == 0 ? Fork(round / 4) : LoadLibrary(round); }};
  std::array<std::atomic<int>, kJobs.size()> rounds{};
  std::vector<std::jthread> threads;
  std::cout << "ready\n" << std::flush;
  for (std::string order; std::cin >> order;) {
    threads.clear();
    for (size_t job = 0; job < kJobs.size() && order == "work"; ++job) {
      threads.emplace_back([&, job](const std::stop_token& stop) {
        for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(2)))
          kJobs[job](rounds[job]++);
      });
    }
    std::cout << std::ranges::min_element(rounds)->load() << "\n" << std::flush;
  }
  return 0;
}
