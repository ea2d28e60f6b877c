// libfleetprof_nvtx.so: what NVTX_INJECTION64_PATH names. While nothing records, its hooks only keep names and depths.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cstddef>
#include <span>

#include "agent/sources/nvtx/link.h"
#include "agent/sources/nvtx/names.h"
#include "agent/sources/nvtx/python_caches.h"
#include "agent/sources/nvtx/ranges.h"

namespace fleetprof::agent::nvtx {
namespace {

// Handles of domains and of strings are their kept names. The default domain is null.
using Domain = nvtxDomainHandle_t;
using Attributes = const nvtxEventAttributes_t*;

constinit std::atomic<const Sink*> the_sink = nullptr;
constinit std::atomic<uint32_t> module_count = 0;
constinit NameMap categories;
constinit NameMap threads;
constinit RangeTable started;
constinit thread_local RangeStack pushed;

uint64_t CategoryKey(Domain domain, uint32_t category) { return reinterpret_cast<uintptr_t>(domain) << 16 ^ category; }

fleetprof_arg PayloadOf(const nvtxEventAttributes_t& event) {
  switch (event.payloadType) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
      return fleetprof_uint("payload", event.payload.ullValue);
    case NVTX_PAYLOAD_TYPE_INT64:
      return fleetprof_int("payload", event.payload.llValue);
    case NVTX_PAYLOAD_TYPE_DOUBLE:
      return fleetprof_double("payload", event.payload.dValue);
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
      return fleetprof_uint("payload", event.payload.uiValue);
    case NVTX_PAYLOAD_TYPE_INT32:
      return fleetprof_int("payload", event.payload.iValue);
    case NVTX_PAYLOAD_TYPE_FLOAT:
      return fleetprof_double("payload", event.payload.fValue);
    default:
      return {};
  }
}

fleetprof_range Record(const Sink& sink, int kind, std::span<const fleetprof_arg> args, const char* name) {
  return sink.record(sink.context, kind, name != nullptr && *name != '\0' ? name : "(unnamed)", args.data(),
                     args.size());
}

// Not inlined, so that other calls do not need its stack.
[[gnu::noinline]] fleetprof_range Record(const Sink& sink, int kind, std::span<const fleetprof_arg> args,
                                         const wchar_t* name) {
  return Record(sink, kind, args, Narrow(name).c_str());
}

template <typename Character>
fleetprof_range Record(const Sink& sink, int kind, Domain /*domain*/, const Character* name) {
  return Record(sink, kind, std::span<const fleetprof_arg>(), name);
}

fleetprof_range Record(const Sink& sink, int kind, Domain domain, Attributes given) {
  constexpr nvtxEventAttributes_t kNone{};
  const nvtxEventAttributes_t& event = given != nullptr && given->size >= sizeof *given ? *given : kNone;
  std::array<fleetprof_arg, 3> args;
  size_t count = 0;
  if (domain != nullptr) args[count++] = fleetprof_string("domain", reinterpret_cast<const char*>(domain));
  if (event.category != 0) {
    const char* const name = categories.Find(CategoryKey(domain, event.category));
    args[count++] = name != nullptr ? fleetprof_string("category", name) : fleetprof_uint("category", event.category);
  }
  if (const fleetprof_arg payload = PayloadOf(event); payload.key != nullptr) args[count++] = payload;
  const std::span<const fleetprof_arg> used(args.data(), count);
  if (event.messageType == NVTX_MESSAGE_TYPE_UNICODE) return Record(sink, kind, used, event.message.unicode);
  const bool is_text =
      event.messageType == NVTX_MESSAGE_TYPE_ASCII || event.messageType == NVTX_MESSAGE_TYPE_REGISTERED;
  return Record(sink, kind, used, is_text ? event.message.ascii : nullptr);
}

// Acquire: the sink was made before it was set.
const Sink* CurrentSink() { return the_sink.load(std::memory_order_acquire); }

void End(fleetprof_range range) {
  const Sink* const sink = CurrentSink();
  if (sink != nullptr && range.opaque_record != nullptr) sink->end(sink->context, range);
}

template <typename Message>
void Mark(Domain domain, Message message) {
  if (const Sink* const sink = CurrentSink()) Record(*sink, FLEETPROF_KIND_INSTANT, domain, message);
}

template <typename Message>
int Push(Domain domain, Message message) {
  RangeStack& stack = pushed;
  fleetprof_range range{};
  if (const Sink* const sink = CurrentSink(); sink != nullptr && stack.IsFull()) {
    sink->count_dropped(sink->context);
  } else if (sink != nullptr) {
    range = Record(*sink, FLEETPROF_KIND_SCOPE, domain, message);
  }
  return stack.Push(domain, range);
}

int Pop(Domain domain) {
  fleetprof_range range{};
  const int depth = pushed.Pop(domain, range);
  End(range);
  return depth;
}

template <typename Message>
nvtxRangeId_t Start(Domain domain, Message message) {
  const Sink* const sink = CurrentSink();
  const uint64_t id = sink != nullptr ? started.Reserve() : 0;
  if (id != 0) started.Fill(id, Record(*sink, FLEETPROF_KIND_ASYNC, domain, message));
  if (id == 0 && sink != nullptr) sink->count_dropped(sink->context);
  return id;
}

void Finish(Domain /*domain*/, nvtxRangeId_t id) { End(started.Take(id)); }

const char* Kept(const char* name) { return Keep(name); }
const char* Kept(const wchar_t* name) { return Keep(Narrow(name).c_str()); }

template <typename Character>
void NameCategory(Domain domain, uint32_t category, const Character* name) {
  categories.Set(CategoryKey(domain, category), Kept(name));
}

template <typename Character>
void NameThread(uint32_t thread, const Character* name) {
  threads.Set(thread, Kept(name));
}

template <typename Character>
const char* RegisterString(Domain /*domain*/, const Character* text) {
  BoundPythonsCaches();
  return Kept(text);
}

template <typename Character>
const char* CreateDomain(const Character* name) {
  return Kept(name);
}

// The same function, for the default domain.
template <auto kFunction>
struct InDefault;
template <typename Result, typename... Arguments, Result (*kFunction)(Domain, Arguments...)>
struct InDefault<kFunction> {
  static Result Call(Arguments... arguments) { return kFunction(nullptr, arguments...); }
};

// One module's table of one group of functions. NVTX makes those that are left out do nothing.
class Table {
 public:
  Table(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule group) {
    if (callbacks.GetModuleFunctionTable(group, &entries_, &last_) == 0) entries_ = nullptr;
  }

  template <typename Function>
  void Set(unsigned id, Function* function) {
    if (entries_ != nullptr && id <= last_ && entries_[id] != nullptr)
      *entries_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable entries_ = nullptr;
  unsigned last_ = 0;
};

void InstallWithoutDomains(Table table) {
  table.Set(NVTX_CBID_CORE_MarkEx, InDefault<Mark<Attributes>>::Call);
  table.Set(NVTX_CBID_CORE_MarkA, InDefault<Mark<const char*>>::Call);
  table.Set(NVTX_CBID_CORE_MarkW, InDefault<Mark<const wchar_t*>>::Call);
  table.Set(NVTX_CBID_CORE_RangeStartEx, InDefault<Start<Attributes>>::Call);
  table.Set(NVTX_CBID_CORE_RangeStartA, InDefault<Start<const char*>>::Call);
  table.Set(NVTX_CBID_CORE_RangeStartW, InDefault<Start<const wchar_t*>>::Call);
  table.Set(NVTX_CBID_CORE_RangeEnd, InDefault<Finish>::Call);
  table.Set(NVTX_CBID_CORE_RangePushEx, InDefault<Push<Attributes>>::Call);
  table.Set(NVTX_CBID_CORE_RangePushA, InDefault<Push<const char*>>::Call);
  table.Set(NVTX_CBID_CORE_RangePushW, InDefault<Push<const wchar_t*>>::Call);
  table.Set(NVTX_CBID_CORE_RangePop, InDefault<Pop>::Call);
  table.Set(NVTX_CBID_CORE_NameCategoryA, InDefault<NameCategory<char>>::Call);
  table.Set(NVTX_CBID_CORE_NameCategoryW, InDefault<NameCategory<wchar_t>>::Call);
  table.Set(NVTX_CBID_CORE_NameOsThreadA, NameThread<char>);
  table.Set(NVTX_CBID_CORE_NameOsThreadW, NameThread<wchar_t>);
}

void InstallWithDomains(Table table) {
  table.Set(NVTX_CBID_CORE2_DomainMarkEx, Mark<Attributes>);
  table.Set(NVTX_CBID_CORE2_DomainRangeStartEx, Start<Attributes>);
  table.Set(NVTX_CBID_CORE2_DomainRangeEnd, Finish);
  table.Set(NVTX_CBID_CORE2_DomainRangePushEx, Push<Attributes>);
  table.Set(NVTX_CBID_CORE2_DomainRangePop, Pop);
  table.Set(NVTX_CBID_CORE2_DomainNameCategoryA, NameCategory<char>);
  table.Set(NVTX_CBID_CORE2_DomainNameCategoryW, NameCategory<wchar_t>);
  table.Set(NVTX_CBID_CORE2_DomainRegisterStringA, RegisterString<char>);
  table.Set(NVTX_CBID_CORE2_DomainRegisterStringW, RegisterString<wchar_t>);
  table.Set(NVTX_CBID_CORE2_DomainCreateA, CreateDomain<char>);
  table.Set(NVTX_CBID_CORE2_DomainCreateW, CreateDomain<wchar_t>);
}

}  // namespace
}  // namespace fleetprof::agent::nvtx

namespace nvtx = fleetprof::agent::nvtx;

// NVTX calls it once for each module, at that module's first annotation.
extern "C" FLEETPROF_API int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const auto* const callbacks = static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr || callbacks->struct_size < sizeof *callbacks) return 0;
  nvtx::InstallWithoutDomains({*callbacks, NVTX_CB_MODULE_CORE});
  nvtx::InstallWithDomains({*callbacks, NVTX_CB_MODULE_CORE2});
  nvtx::module_count.fetch_add(1);
  return 1;
}

constexpr nvtx::Link fleetprof_nvtx_link = {
    .set_sink =
        [](const nvtx::Sink* sink) {
          nvtx::the_sink.store(sink);
          if (sink == nullptr) nvtx::started.Clear();
        },
    .module_count = [] { return nvtx::module_count.load(); },
    .has_lost_names = nvtx::HasLostNames,
    .list_thread_names =
        [](void (*take)(void*, uint32_t, const char*), void* context) {
          nvtx::threads.ForEach(
              [&](uint64_t thread, const char* name) { take(context, static_cast<uint32_t>(thread), name); });
        },
};
