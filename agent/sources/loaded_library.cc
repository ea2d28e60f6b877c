#include "agent/sources/loaded_library.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <utility>

#include "agent/out_of_memory/survive.h"

namespace fleetprof::agent {
namespace {

// dlsym would be shorter. But it sees only the global scope, and waits for as long as any thread is loading a library.
class SymbolTable {
 public:
  explicit SymbolTable(const dl_phdr_info& object) : base_(object.dlpi_addr) {
    for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
      if (segment.p_type != PT_DYNAMIC) continue;
      for (auto* entry = reinterpret_cast<const ElfW(Dyn)*>(base_ + segment.p_vaddr); entry->d_tag != DT_NULL;
           ++entry) {
        // glibc adds the base to these in place, unless the segment is read-only.
        const uintptr_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < base_ ? base_ : 0);
        if (entry->d_tag == DT_SYMTAB) symbols_ = reinterpret_cast<const ElfW(Sym)*>(address);
        if (entry->d_tag == DT_STRTAB) names_ = reinterpret_cast<const char*>(address);
        if (entry->d_tag == DT_GNU_HASH) gnu_hash_ = reinterpret_cast<const uint32_t*>(address);
        if (entry->d_tag == DT_HASH) sysv_hash_ = reinterpret_cast<const uint32_t*>(address);
      }
    }
  }

  void* Find(std::string_view name) const {
    if (symbols_ == nullptr || names_ == nullptr) return nullptr;
    if (gnu_hash_ != nullptr) return FindByGnuHash(name);
    return sysv_hash_ != nullptr ? FindBySysvHash(name) : nullptr;
  }

 private:
  // | buckets | first hashed symbol | filter words | filter shift | filter... | bucket... | a hash for each symbol... |
  void* FindByGnuHash(std::string_view name) const {
    uint32_t hash = 5381;
    for (const char letter : name) hash = hash * 33 + static_cast<uint8_t>(letter);
    const uint32_t bucket_count = gnu_hash_[0];
    const uint32_t first = gnu_hash_[1];
    if (bucket_count == 0) return nullptr;
    const uint32_t* const buckets = gnu_hash_ + 4 + gnu_hash_[2] * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
    for (uint32_t index = buckets[hash % bucket_count]; index != 0 && index >= first; ++index) {
      const uint32_t other = buckets[bucket_count + index - first];
      if (void* const address = (other | 1) == (hash | 1) ? Definition(index, name) : nullptr) return address;
      if ((other & 1) != 0) break;
    }
    return nullptr;
  }

  // | buckets | symbols | bucket... | the next in its bucket for each symbol... |
  void* FindBySysvHash(std::string_view name) const {
    uint32_t hash = 0;
    for (const char letter : name) {
      hash = (hash << 4) + static_cast<uint8_t>(letter);
      hash = (hash ^ (hash >> 24 & 0xF0)) & 0x0FFFFFFF;
    }
    const uint32_t bucket_count = sysv_hash_[0];
    if (bucket_count == 0) return nullptr;
    const uint32_t* const buckets = sysv_hash_ + 2;
    for (uint32_t index = buckets[hash % bucket_count]; index != 0; index = buckets[bucket_count + index]) {
      if (void* const address = Definition(index, name)) return address;
    }
    return nullptr;
  }

  void* Definition(uint32_t index, std::string_view name) const {
    const ElfW(Sym) & symbol = symbols_[index];
    const int type = ELF64_ST_TYPE(symbol.st_info);
    if (symbol.st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_OBJECT)) return nullptr;
    return name == names_ + symbol.st_name ? reinterpret_cast<void*>(base_ + symbol.st_value) : nullptr;
  }

  uintptr_t base_;
  const ElfW(Sym) * symbols_ = nullptr;
  const char* names_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* sysv_hash_ = nullptr;
};

thread_local SearchLog* search_log = nullptr;

// Stops at the first for which `visit` does not return 0, and returns that. It must not throw.
template <typename Visit>
int VisitLibraries(ForkGate& fork_gate, Visit visit) {
  // A child would inherit the lock that dl_iterate_phdr holds.
  const std::lock_guard no_fork(fork_gate);
  return dl_iterate_phdr([](dl_phdr_info* object, size_t, void* data) { return (*static_cast<Visit*>(data))(*object); },
                         &visit);
}

// Calls found(path, address) at most once. No library is unmapped meanwhile.
template <typename Found>
void Search(ForkGate& fork_gate, std::string_view symbol, Found found) {
  // Sources ask again and again. A miss stands until another library is loaded.
  static std::array<std::atomic<uint64_t>, 256> misses;
  const uint64_t hash = std::hash<std::string_view>()(symbol);
  std::atomic<uint64_t>& last_miss = misses[hash % misses.size()];
  uint64_t loaded = 0;
  bool is_found = false;
  auto visit = [&](const dl_phdr_info& object) {
    loaded = object.dlpi_adds;
    if (hash + loaded == last_miss.load(std::memory_order_relaxed)) return 1;
    void* const address = SymbolTable(object).Find(symbol);
    is_found = address != nullptr;
    if (is_found) found(object.dlpi_name, address);
    return is_found ? 1 : 0;
  };
  if (VisitLibraries(fork_gate, visit) == 0) last_miss.store(hash + loaded, std::memory_order_relaxed);
  SearchLog::Add(is_found, loaded);
}

}  // namespace

std::optional<FoundSymbol> FindExport(ForkGate& fork_gate, std::string_view symbol) {
  std::optional<FoundSymbol> result;
  bool has_memory = true;
  Search(fork_gate, symbol,
         [&](const char* path, void* address) { has_memory = Survives([&] { result = FoundSymbol{path, address}; }); });
  if (!has_memory) throw std::bad_alloc();
  return result;
}

std::optional<uintptr_t> ReadExportedWord(ForkGate& fork_gate, std::string_view symbol) {
  std::optional<uintptr_t> result;
  Search(fork_gate, symbol, [&](const char*, void* address) {
    result = __atomic_load_n(static_cast<const uintptr_t*>(address), __ATOMIC_ACQUIRE);
  });
  return result;
}

uint64_t CountLibrariesLoaded(ForkGate& fork_gate) {
  uint64_t loaded = 0;
  VisitLibraries(fork_gate, [&](const dl_phdr_info& object) {
    loaded = object.dlpi_adds;
    return 1;
  });
  return loaded;
}

SearchLog::SearchLog() : outer_(std::exchange(search_log, this)) {}

SearchLog::~SearchLog() { search_log = outer_; }

void SearchLog::Add(bool found, uint64_t libraries_loaded) {
  if (search_log == nullptr) return;
  search_log->has_found_ |= found;
  if (!search_log->first_at_) search_log->first_at_ = libraries_loaded;
}

void* LoadForGood(ForkGate& fork_gate, const char* file) {
  // This waits for any thread that is loading a library, which a fork must not have to do as well.
  if (void* const library = dlopen(file, RTLD_NOW | RTLD_NOLOAD)) return library;
  const std::lock_guard no_fork(fork_gate);
  return dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
}

absl::StatusOr<LoadedLibrary> LoadedLibrary::Pin(const std::string& path) {
  void* const handle = dlopen(path.empty() ? nullptr : path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return absl::UnavailableError(path + " is not loaded");
  return LoadedLibrary(handle);
}

void* LoadedLibrary::Find(const char* symbol) const { return dlsym(handle_, symbol); }

}  // namespace fleetprof::agent
