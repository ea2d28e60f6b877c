#include "agent/sources/level_zero/devices.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ctime>

#include "absl/strings/str_cat.h"

namespace fleetprof::agent::level_zero {
namespace {

// A device's time, so far from 0 that work before the first reading has one too.
constexpr int64_t kFirstReadingNs = int64_t{1} << 50;

// Work may seem to begin a little before it was submitted. Times from further back are those of an event's last use.
constexpr double kEarliestNs = -2e6;

template <typename T, typename Get>
std::vector<T> List(Get get, T blank = {}) {
  uint32_t count = 0;
  if (!Ok(get(&count, nullptr)) || count == 0) return {};
  std::vector<T> items(count, blank);
  items.resize(Ok(get(&count, items.data())) ? count : 0);
  return items;
}

int64_t RawNanos() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_RAW, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

int64_t TicksAt(const Timer& timer, int64_t host_ns) {
  return timer.last_ticks + static_cast<int64_t>(static_cast<double>(host_ns - timer.last_host_ns) / timer.ns_per_tick);
}

}  // namespace

int64_t Timer::Unwrap(uint64_t shown, int64_t near) const {
  const uint32_t unused = 64 - bits;
  return near + (static_cast<int64_t>((shown - first_shown - static_cast<uint64_t>(near)) << unused) >> unused);
}

uint64_t Timer::Nanoseconds(int64_t ticks) const {
  return kFirstReadingNs + std::llround(std::clamp(static_cast<double>(ticks) * ns_per_tick, -1e15, 1e18));
}

void Devices::Enumerate() {
  using Handle = ze_device_handle_t;
  for (ze_driver_handle_t driver : List<ze_driver_handle_t>(api_.zeDriverGet)) {
    for (Handle handle : List<Handle>([&](auto... out) { return api_.zeDeviceGet(driver, out...); }))
      devices_.push_back({handle});
  }
  for (size_t whole = 0, count = devices_.size(); whole < count; ++whole) {
    int part = 0;
    for (Handle handle :
         List<Handle>([&](auto... out) { return api_.zeDeviceGetSubDevices(devices_[whole].handle, out...); }))
      devices_.push_back({handle, absl::StrCat(" (sub-device ", part++, " of device ", whole, ")")});
  }
}

std::optional<uint16_t> Devices::NumberOf(ze_device_handle_t handle) const {
  const auto found = std::ranges::find(devices_, handle, &Device::handle);
  return found != devices_.end() ? std::optional(static_cast<uint16_t>(found - devices_.begin())) : std::nullopt;
}

std::optional<uint16_t> Devices::Use(ze_device_handle_t handle) {
  const uint16_t number = NumberOf(handle).value_or(devices_.size());
  if (number == devices_.size()) devices_.push_back({handle});
  if (devices_[number].timer.last_host_ns == 0) {
    Describe(number);
    ReadTimer(number);
  }
  return devices_[number].timer.last_host_ns != 0 ? std::optional(number) : std::nullopt;
}

void Devices::Describe(uint16_t number) {
  Device& device = devices_[number];
  // With this type the resolution is in ticks a second, which is exact. With the older it is in whole nanoseconds a
  // tick, and so it is from a driver that does not know the newer.
  ze_device_properties_t card{.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2};
  if (!Ok(api_.zeDeviceGetProperties(device.handle, &card)) || card.timerResolution == 0) return;
  const auto resolution = static_cast<double>(card.timerResolution);
  device.timer.ns_per_tick = resolution < 100'000 ? resolution : 1e9 / resolution;
  device.timer.bits = 64;
  for (const uint32_t bits : {card.kernelTimestampValidBits, card.timestampValidBits}) {
    if (bits != 0) device.timer.bits = std::min(device.timer.bits, bits);
  }
  DeviceInfo info{.vendor = "Intel",
                  .name = std::string(card.name, strnlen(card.name, sizeof card.name)) + device.suffix,
                  .clock_khz = int64_t{1000} * card.coreClockRate,
                  .cores = int64_t{card.numSlices} * card.numSubslicesPerSlice};
  const auto get_memories = [&](auto... out) { return api_.zeDeviceGetMemoryProperties(device.handle, out...); };
  for (const auto& memory :
       List<ze_device_memory_properties_t>(get_memories, {ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES}))
    info.memory_bytes += memory.totalSize;
  log_.Describe(number, std::move(info));
}

void Devices::ReadTimers() {
  for (size_t number = 0; number < devices_.size(); ++number) {
    if (devices_[number].timer.last_host_ns != 0) ReadTimer(static_cast<uint16_t>(number));
  }
}

void Devices::ReadTimer(uint16_t number) {
  Timer& timer = devices_[number].timer;
  if (timer.bits == 0) return;
  uint64_t drivers_host_ns = 0;
  uint64_t shown = 0;
  int64_t host_ns = MonotonicNanos();
  const int64_t raw_before = RawNanos();
  if (!Ok(api_.zeDeviceGetGlobalTimestamps(devices_[number].handle, &drivers_host_ns, &shown))) return;
  // The driver's own reading of the host's clock is tighter than ours, if it is on the clock that we expect.
  const auto drivers = static_cast<int64_t>(drivers_host_ns);
  if (drivers >= raw_before && drivers <= RawNanos()) host_ns += drivers - raw_before;
  if (timer.last_host_ns == 0) timer.first_shown = shown;
  timer.last_ticks = timer.last_host_ns == 0 ? 0 : timer.Unwrap(shown, TicksAt(timer, host_ns));
  timer.last_host_ns = host_ns;
  log_.Tie(number, timer.Nanoseconds(timer.last_ticks), host_ns);
}

uint64_t Devices::HintAt(uint16_t device, int64_t host_ns) const {
  return device < devices_.size() ? TicksAt(devices_[device].timer, host_ns) : 0;
}

DeviceLog::ToNanoseconds Devices::Converter() const {
  std::vector<Timer> timers;
  timers.reserve(devices_.size());
  for (const Device& device : devices_) timers.push_back(device.timer);
  return [timers = std::move(timers)](DeviceRecord& record, uint64_t hint) {
    const uint64_t shown_start = std::exchange(record.start, 0);
    if (record.work.device >= timers.size() || timers[record.work.device].bits == 0) return;
    const Timer& timer = timers[record.work.device];
    const int64_t start = timer.Unwrap(shown_start, static_cast<int64_t>(hint));
    const bool is_blank = shown_start == 0 && record.end == 0;
    if (is_blank || static_cast<double>(start - static_cast<int64_t>(hint)) * timer.ns_per_tick < kEarliestNs) return;
    record.start = timer.Nanoseconds(start);
    record.end = timer.Nanoseconds(timer.Unwrap(record.end, start));
  };
}

bool Devices::Computes(ze_device_handle_t handle, uint32_t ordinal) const {
  const auto groups = List<ze_command_queue_group_properties_t>(
      [&](auto... out) { return api_.zeDeviceGetCommandQueueGroupProperties(handle, out...); },
      {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES});
  return ordinal < groups.size() && (groups[ordinal].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE) != 0;
}

}  // namespace fleetprof::agent::level_zero
