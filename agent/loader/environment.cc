#include "agent/loader/environment.h"

#include <signal.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <functional>
#include <string_view>

namespace fleetprof::loader {
namespace {

constexpr const char* kReported = "FLEETPROF_REPORTED";
constexpr size_t kLongestLine = 1000;

bool Sets(std::string_view entry, std::string_view name) {
  return entry.size() > name.size() && entry.starts_with(name) && entry[name.size()] == '=';
}

}  // namespace

Variables::Variables() {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) entries_.emplace_back(*entry);
}

const char* Variables::Get(const char* name) const {
  const auto entry = std::ranges::find_if(entries_, [name](const std::string& text) { return Sets(text, name); });
  return entry != entries_.end() ? entry->c_str() + std::strlen(name) + 1 : nullptr;
}

void Variables::Export(const std::string& name, const std::string& value) {
  std::erase_if(entries_, [&](const std::string& entry) { return Sets(entry, name); });
  entries_.push_back(name + "=" + value);
  // Not setenv, which may free the array under another thread's getenv, and which bash replaces with its own.
  auto& next = *new std::vector<char*>;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!Sets(*entry, name)) next.push_back(*entry);
  }
  next.push_back(strdup(entries_.back().c_str()));
  next.push_back(nullptr);
  __atomic_store_n(&environ, next.data(), __ATOMIC_RELEASE);
}

void Warn(std::string_view message) {
  const bool is_cut = message.size() > kLongestLine;
  std::array<char, kLongestLine + 16> line{};
  size_t size = 0;
  const auto add = [&](std::string_view text) {
    for (const unsigned char c : text) line[size++] = c < ' ' || c == 0x7F ? ' ' : static_cast<char>(c);
  };
  add("fleetprof: ");
  add(is_cut ? message.substr(0, kLongestLine / 2) : message);
  if (is_cut) {
    add("...");
    add(message.substr(message.size() - kLongestLine / 2));
  }
  line[size++] = '\n';
  // If stderr is a pipe that nobody reads, the signal would end the application.
  sigset_t broken_pipe;
  sigset_t before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  if (write(STDERR_FILENO, line.data(), size) < 0 && errno == EPIPE) {
    const timespec no_wait{};
    sigtimedwait(&broken_pipe, nullptr, &no_wait);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void WarnOnce(Variables& variables, const std::string& message) {
  const std::string reported = variables.Get(kReported) != nullptr ? variables.Get(kReported) : "";
  const std::string mark = std::to_string(std::hash<std::string>()(message)) + ",";
  if (reported.find(mark) != std::string::npos) return;
  Warn(message);
  variables.Export(kReported, reported + mark);
}

}  // namespace fleetprof::loader
