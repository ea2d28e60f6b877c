// Finds code that the application has loaded. Only LoadForGood loads any.
//
//   if (const std::optional<FoundSymbol> found = FindExport(fork_gate, "cuInit")) {
//     absl::StatusOr<LoadedLibrary> library = LoadedLibrary::Pin(found->path);
//     if (library.ok()) library->Require("cuInit", init);
//   }
//
// A library is known by what it exports, so it is found under any file name, with RTLD_LOCAL, or inside the program.
#ifndef FLEETPROF_AGENT_SOURCES_LOADED_LIBRARY_H_
#define FLEETPROF_AGENT_SOURCES_LOADED_LIBRARY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "agent/sources/source.h"

namespace fleetprof::agent {

struct FoundSymbol {
  std::string path;  // Empty for the program itself.
  void* address;     // Its library may be half loaded, or be unloaded at any time: see LoadedLibrary::Pin.
};

// The first definition of a symbol, in order of loading. Takes microseconds, even while a library is being loaded.
std::optional<FoundSymbol> FindExport(ForkGate& fork_gate, std::string_view symbol);

// Reads a word of an exported variable, with its library held in place. Empty if nothing exports it.
std::optional<uintptr_t> ReadExportedWord(ForkGate& fork_gate, std::string_view symbol);

// How many times a library has been loaded, unloaded ones included. A search that missed will miss until it grows.
uint64_t CountLibrariesLoaded(ForkGate& fork_gate);

// Hears of the searches that its thread makes while it lives. An inner one keeps them from an outer one.
//
// By this the agent knows that a source which is UNAVAILABLE, having searched and found nothing, need not be asked
// again until a library is loaded.
class SearchLog {
 public:
  SearchLog();
  SearchLog(const SearchLog&) = delete;
  SearchLog& operator=(const SearchLog&) = delete;
  ~SearchLog();

  // If there were searches and all missed, CountLibrariesLoaded as the first saw it.
  std::optional<uint64_t> AllMissedAt() const { return has_found_ ? std::nullopt : first_at_; }

  // For the searches themselves.
  static void Add(bool found, uint64_t libraries_loaded);

 private:
  SearchLog* const outer_;
  std::optional<uint64_t> first_at_;
  bool has_found_ = false;
};

// Like dlopen, for a library that the process may lack. The caller must not hold the fork gate.
void* LoadForGood(ForkGate& fork_gate, const char* file);

class LoadedLibrary {
 public:
  // Keeps a library loaded for good. If another thread is inside dlopen, this waits until it has finished, so do not
  // hold the fork gate. Before main it may run the constructors of a library that the program is linked with.
  static absl::StatusOr<LoadedLibrary> Pin(const std::string& path);

  // Looks in the library and in those that it needs. Null if there is no such symbol.
  void* Find(const char* symbol) const;

  template <typename T>
  bool Bind(const char* symbol, T*& pointer) const {
    pointer = reinterpret_cast<T*>(Find(symbol));
    return pointer != nullptr;
  }

  // As Bind, and remembers the first symbol that is missing.
  template <typename T>
  void Require(const char* symbol, T*& pointer) {
    if (!Bind(symbol, pointer) && missing_.empty()) missing_ = symbol;
  }

  const std::string& missing() const { return missing_; }

 private:
  explicit LoadedLibrary(void* handle) : handle_(handle) {}

  void* handle_;
  std::string missing_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SOURCES_LOADED_LIBRARY_H_
