// A host that annotates only when told to, so that a test knows exactly what a trace must hold.
//
// Each line of stdin is an order, and is answered with "done". tests/harness/puppet.py gives the orders.
#include <pthread.h>

#include <chrono>
#include <iostream>
#include <string>
#include <thread>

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

bool Obey(const std::string& verb, const std::string& argument) {
  if (verb == "scopes") {
    for (int i = 0, count = std::stoi(argument); i < count; ++i) FLEETPROF_SCOPE("work", {"i", i});
  } else if (verb == "steps") {
    for (int i = 0, count = std::stoi(argument); i < count; ++i) Step(i);
  } else if (verb == "keep_stepping") {
    std::thread([] {
      for (int i = 0;; ++i) Step(i);
    }).detach();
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
