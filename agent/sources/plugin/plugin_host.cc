#include "agent/sources/plugin/plugin_host.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "agent/out_of_memory/survive.h"
#include "agent/sources/loaded_library.h"
#include "trace/xplane_names.h"

namespace fleetprof::agent::plugin {
namespace {

constexpr double kMaxDrift = 200e-6;
constexpr uintptr_t kPageBytes = 4096;
constexpr uint64_t kMaxThreadId = 1 << 22;
constexpr size_t kMaxTextBytes = 512;

constexpr std::array kKinds = {WorkKind::kKernel,  WorkKind::kCopy, WorkKind::kFill,
                               WorkKind::kBarrier, WorkKind::kCall, WorkKind::kKernel};

std::string Text(const char* text) { return text != nullptr ? std::string(text, strnlen(text, kMaxTextBytes)) : ""; }

// The kernel reads the set of signals before it looks at what to do with it, and there is no such action.
bool IsReadable(uintptr_t page) {
  return page != 0 && syscall(SYS_rt_sigprocmask, ~0, page, nullptr, sizeof(uint64_t)) == -1 && errno == EINVAL;
}

bool IsWellFormed(const fleetprof_device_record& record) {
  if (record.kind - 1 >= kKinds.size() || record.direction > FLEETPROF_COPY_PEER_TO_PEER) return false;
  if (record.kind != FLEETPROF_RECORD_CALL) return record.device < FLEETPROF_MAX_DEVICES;
  return record.queue != 0 && record.queue <= kMaxThreadId;
}

DeviceRecord Convert(const fleetprof_device_record& given) {
  DeviceRecord record{{.bytes = given.bytes,
                       .queue = static_cast<uint32_t>(given.queue ^ given.queue >> 32),
                       .kind = kKinds[given.kind - 1],
                       .direction = static_cast<Direction>(given.direction)},
                      given.start,
                      given.end,
                      static_cast<uint32_t>(given.correlation)};
  Work& work = record.work;
  if (IsOnDevice(work.kind)) work.device = work.to_device = static_cast<uint16_t>(given.device);
  for (size_t axis = 0; axis < work.grid.size(); ++axis) {
    work.grid[axis] = given.grid[axis];
    work.block[axis] = static_cast<uint16_t>(std::min<uint32_t>(given.block[axis], UINT16_MAX));
  }
  return record;
}

}  // namespace

PluginHost& PluginHost::Of(const fleetprof_plugin_host* host) {
  return *const_cast<PluginHost*>(static_cast<const PluginHost*>(host));
}

PluginHost::PluginHost(SourceContext given, SourceId source)
    : fleetprof_plugin_host{FLEETPROF_PLUGIN_VERSION, sizeof(fleetprof_plugin_host)},
      context(std::move(given)),
      log(context.recorder, source, kMaxDrift),
      source_(source) {
  using Host = const fleetprof_plugin_host*;
  emit = [](Host host, const fleetprof_device_record* record) { Of(host).OrCountLoss([&] { Of(host).Emit(record); }); };
  lend = [](Host host, size_t* size) {
    void* const buffer = Of(host).pool.Lend();
    *size = buffer != nullptr ? BufferPool::kBufferBytes : 0;
    if (buffer == nullptr) Of(host).has_refused_.store(true);
    return buffer;
  };
  take_back = [](Host host, void* buffer, size_t used) { Of(host).pool.TakeBack(buffer, used); };
  count_loss = [](Host host, int loss, uint64_t records) {
    Of(host).context.recorder.Count(Of(host).source_, loss == FLEETPROF_LOSS_DROPPED ? Loss::kDropped : Loss::kRejected,
                                    records);
  };
  note = [](Host host, const char* sentence, int is_missing) {
    Of(host).OrCountLoss([&] { Of(host).log.Note(Text(sentence), is_missing != 0); });
  };
  describe = [](Host host, uint64_t device, const fleetprof_device_info* info) {
    if (device >= FLEETPROF_MAX_DEVICES || info == nullptr) return;
    Of(host).OrCountLoss([&] {
      Of(host).log.Describe(static_cast<uint16_t>(device), {.vendor = Text(info->vendor),
                                                            .name = Text(info->name),
                                                            .clock_khz = static_cast<int64_t>(info->clock_khz),
                                                            .cores = static_cast<int64_t>(info->cores),
                                                            .memory_bytes = info->memory_bytes});
    });
  };
  tie_clock = [](Host host, uint64_t device, uint64_t device_ns, uint64_t ns) {
    if (device >= FLEETPROF_MAX_DEVICES) return;
    Of(host).OrCountLoss([&] { Of(host).log.Tie(static_cast<uint16_t>(device), device_ns, ns); });
  };
  variable = [](Host host, const char* name) { return Of(host).context.variable(name); };
  open_library = [](Host host, const char* symbol, const char* file) {
    void* library = nullptr;
    Survives([&] { library = Of(host).OpenLibrary(symbol, file); });
    return library;
  };
}

void PluginHost::OrCountLoss(absl::FunctionRef<void()> call) {
  if (!Survives(call)) context.recorder.Count(source_, Loss::kDropped);
}

void PluginHost::DecodeBuffers(const fleetprof_plugin& plugin) {
  if (has_refused_.exchange(false))
    log.Note("The tracer was refused a buffer, because all were in use, so work may be missing.", true);
  decoding_thread_.store(pthread_self());
  pool.Drain([&](void* buffer, size_t used) {
    readable_pages_ = {};
    if (plugin.decode(buffer, used) != FLEETPROF_PLUGIN_OK)
      log.Note("Some of the tracer's buffers could not be read to their end.", true);
  });
  decoding_thread_.store(0);
}

void PluginHost::Emit(const fleetprof_device_record* given) {
  if (given != nullptr && given->kind == FLEETPROF_RECORD_CALL && !records_calls.load()) return;
  const std::optional<std::string_view> name =
      given != nullptr && IsWellFormed(*given) ? ReadName(given->name) : std::nullopt;
  if (!name) return context.recorder.Count(source_, Loss::kRejected);
  // XPlane has no kind for a collective, so readers go by its name.
  const std::string marked =
      given->kind == FLEETPROF_RECORD_COLLECTIVE ? absl::StrCat(trace::xplane::kCollectivePrefix, *name) : "";
  log.records().Append(Convert(*given), WorkName(marked.empty() ? *name : marked));
}

// A vendor's layout may not be the one that its plug-in expects, and then a name is any eight bytes.
std::optional<std::string_view> PluginHost::ReadName(const char* name) {
  if (name == nullptr) return "";
  if (decoding_thread_.load() != pthread_self()) return std::string_view(name, strnlen(name, WorkName::kMaxBytes));
  size_t size = 0;
  while (size < WorkName::kMaxBytes) {
    const uintptr_t at = reinterpret_cast<uintptr_t>(name) + size;
    const uintptr_t page = at / kPageBytes * kPageBytes;
    uintptr_t& known = readable_pages_[page / kPageBytes % readable_pages_.size()];
    if (page == 0 || (known != page && !IsReadable(page))) return std::nullopt;
    known = page;
    const size_t room = page + kPageBytes - at;
    const size_t found = strnlen(name + size, room);
    size += found;
    if (found < room) break;
  }
  return std::string_view(name, size);
}

void* PluginHost::OpenLibrary(const char* symbol, const char* file) {
  // A plug-in that is absent may wait for more than this library, so it is asked again whatever it finds.
  SearchLog unheard;
  if (const std::optional<FoundSymbol> found = FindExport(context.fork_gate, symbol != nullptr ? symbol : ""))
    return dlopen(found->path.empty() ? nullptr : found->path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return file != nullptr ? LoadForGood(context.fork_gate, file) : nullptr;
}

}  // namespace fleetprof::agent::plugin
