// A C++17 program that links the agent. Its argument picks what it does.
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "fleetprof/fleetprof.h"

namespace {

void UseEachForm() {
  FLEETPROF_STEP("step", 3);
  FLEETPROF_SCOPE("typed", {"batch", 8U}, {"model", std::string("tiny")}, {"warm", true}, {"load", 0.5F});
  fleetprof::Scope request = fleetprof::Scope::Async("request", {{"id", -1}});
  std::thread([moved = std::move(request)] { FLEETPROF_SCOPE("worker"); }).join();
  fleetprof::Instant("instant");
  fleetprof::Trigger("trigger");
  fleetprof::Counter("depth", 2);
  std::atexit([] { FLEETPROF_SCOPE("exit handler"); });
}

void ComeAndGo() {
  for (int batch = 0; batch < 50; ++batch) {
    std::vector<std::thread> threads(20);
    for (std::thread& thread : threads) {
      thread = std::thread([] {
        for (int i = 0; i < 10; ++i) FLEETPROF_SCOPE("task");
      });
    }
    for (std::thread& thread : threads) thread.join();
  }
}

// Leaves a thread that works for as long as the process lives, and returns at the end of stdin.
void WorkUntilExit() {
  std::thread([] {
    while (true) {
      FLEETPROF_SCOPE("work");
      usleep(100);
    }
  }).detach();
  std::puts("ready");
  std::fflush(stdout);
  while (std::getchar() != EOF) {
  }
}

void OutliveMain() {
  std::thread([] {
    std::puts("ready");
    std::fflush(stdout);
    while (std::getchar() != EOF) FLEETPROF_SCOPE("after main");
    std::puts("flushed by exit");
  }).detach();
  pthread_exit(nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string task = argc > 1 ? argv[1] : "";
  if (task == "forms") UseEachForm();
  if (task == "threads") ComeAndGo();
  if (task == "work") WorkUntilExit();
  if (task == "outlive-main") OutliveMain();
  return 0;
}
