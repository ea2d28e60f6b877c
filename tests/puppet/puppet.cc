// A host that annotates only when told to, so that a test knows exactly what a trace must hold.
//
// Each line of stdin is an order, and is answered with "done". tests/harness/puppet.py gives the orders.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "fleetprof/fleetprof.h"

namespace {

void Pause() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

void Step(int number) {
  FLEETPROF_STEP("batch", number);
  FLEETPROF_SCOPE("decode");
  Pause();
}

// Uses the text in every place that takes one.
void UseText(const std::string& text) {
  fleetprof_set_label("text", text.c_str());
  std::thread([&] {
    pthread_setname_np(pthread_self(), text.substr(0, 15).c_str());
    const fleetprof::Scope step = fleetprof::Scope::Step(text, 1);
    FLEETPROF_SCOPE(text, {text.c_str(), text});
    fleetprof::Counter(text, 1);
    Pause();
  }).join();
}

// Records scopes for as long as the process lives, and keeps their number in a file, where it outlives any death.
bool KeepCounting(const std::string& file) {
  const int fd = open(file.c_str(), O_RDWR);
  void* const memory = mmap(nullptr, sizeof(int64_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  close(fd);
  if (memory == MAP_FAILED) return false;
  std::thread([count = std::atomic_ref(*static_cast<int64_t*>(memory))] {
    for (int64_t i = 0;; count = ++i) {
      FLEETPROF_SCOPE("work", {"i", i});
      if (i % 100 == 99) Pause();
    }
  }).detach();
  return true;
}

// Takes every descriptor but `spare`, or with -1 gives them back.
void Hog(int spare) {
  static std::vector<int> taken;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, 1024);
  setrlimit(RLIMIT_NOFILE, &limit);
  for (int fd = 0; spare >= 0 && (fd = dup(STDERR_FILENO)) >= 0;) taken.push_back(fd);
  for (; !taken.empty() && spare-- != 0; taken.pop_back()) close(taken.back());
}

bool Obey(const std::string& verb, const std::string& argument) {
  if (verb == "scopes") {
    for (int i = 0, count = std::stoi(argument); i < count; ++i) {
      FLEETPROF_SCOPE("work", {"i", i});
      // Some counters tick only every 10 ns, and XProf draws a scope of no length as a moment.
      for (const auto began = std::chrono::steady_clock::now(); std::chrono::steady_clock::now() == began;) {
      }
    }
  } else if (verb == "steps") {
    for (int i = 0, count = std::stoi(argument); i < count; ++i) Step(i);
  } else if (verb == "keep_stepping") {
    std::thread([] {
      for (int i = 0;; ++i) Step(i);
    }).detach();
  } else if (verb == "keep_counting") {
    return KeepCounting(argument);
  } else if (verb == "hog_descriptors") {
    Hog(std::stoi(argument));
  } else if (verb == "leave_open") {
    fleetprof_begin(argument.c_str());
  } else if (verb == "use_hex_text") {
    std::string text;
    for (size_t at = 0; at < argument.size(); at += 2) {
      text += static_cast<char>(std::stoi(argument.substr(at, 2), nullptr, 16));
    }
    UseText(text);
  } else {
    return false;
  }
  return true;
}

}  // namespace

int main() {
  std::cout << "ready\n" << std::flush;
  for (std::string verb, argument; std::cin >> verb >> argument;) {
    if (!Obey(verb, argument)) return 2;
    std::cout << "done\n" << std::flush;
  }
  return 0;
}
