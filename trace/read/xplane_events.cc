#include "trace/read/xplane_events.h"

#include <array>
#include <bit>

#include "absl/hash/hash.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "trace/model/classify.h"
#include "trace/read/limits.h"
#include "trace/xplane_names.h"

namespace fleetprof::trace {

enum class PlaneDecoder::Meaning : uint8_t {
  kNone,
  kRoot,
  kStepNumber,
  kInferred,
  kCollective,
  kUnfinished,
  kInstant,
  kCorrelation,
  kFrameworkOp,
  kHloOp,
  kSourceOp,
  kShapes,
  kKernelDetails,
  kMemcpyDetails,
  kMemsetDetails,
  kKind,
  kOperator,
  kCategory,
  kValue,
  kProducer,
  kProducerType,
  kConsumer,
  kConsumerType,
};

namespace {

using wire::kBytes;
using wire::kVarint;

int64_t RoundToNanoseconds(int64_t picoseconds) {
  return picoseconds / 1000 + (picoseconds % 1000 >= 500 ? 1 : picoseconds % 1000 < -500 ? -1 : 0);
}

std::optional<double> AsNumber(const Arg& arg) {
  if (arg.type == Arg::kDouble) return std::bit_cast<double>(arg.bits);
  if (arg.type == Arg::kInt) return static_cast<double>(static_cast<int64_t>(arg.bits));
  if (arg.type == Arg::kUint) return static_cast<double>(arg.bits);
  return std::nullopt;
}

Kind HostKind(const XPlaneOutline::EventType& type) {
  const std::string_view name = type.name;
  if (IsPythonFunction(name)) return Kind::kPython;
  if (name == "TraceContext" || name == "BatchingSessionRun" || name == "ProcessBatch") return Kind::kStep;
  // TensorFlow's operators are called SCOPE/OP:TYPE, and shown as TYPE.
  const bool is_operator = !type.display_name.empty() && name.ends_with(absl::StrCat(":", type.display_name));
  return RefineKind(is_operator ? Kind::kOperator : Kind::kScope, name);
}

}  // namespace

PlaneDecoder::PlaneDecoder(const XPlaneOutline::Plane& plane, const ReadOptions& options, Symbols& symbols,
                           ProcessBuilder& builder)
    : plane_(plane), options_(options), symbols_(symbols), builder_(builder) {}

PlaneDecoder::Meaning PlaneDecoder::MeaningOf(std::string_view name) {
  static constexpr auto kMeanings = std::to_array<std::pair<std::string_view, Meaning>>({
      {xplane::kIsRoot, Meaning::kRoot},
      {xplane::kStepNumber, Meaning::kStepNumber},
      {xplane::kStepInferred, Meaning::kInferred},
      {xplane::kCollective, Meaning::kCollective},
      {xplane::kUnfinished, Meaning::kUnfinished},
      {xplane::kInstant, Meaning::kInstant},
      {xplane::kCorrelationId, Meaning::kCorrelation},
      {xplane::kFrameworkOp, Meaning::kFrameworkOp},
      {xplane::kHloOp, Meaning::kHloOp},
      {xplane::kSourceOp, Meaning::kSourceOp},
      {xplane::kShapes, Meaning::kShapes},
      {xplane::kOperator, Meaning::kOperator},
      {xplane::kKernelDetails, Meaning::kKernelDetails},
      {xplane::kMemcpyDetails, Meaning::kMemcpyDetails},
      {xplane::kMemsetDetails, Meaning::kMemsetDetails},
      {xplane::kKind, Meaning::kKind},
      {xplane::kCategory, Meaning::kCategory},
      {xplane::kCounterValue, Meaning::kValue},
      {xplane::kProducerId, Meaning::kProducer},
      {xplane::kProducerType, Meaning::kProducerType},
      {xplane::kConsumerId, Meaning::kConsumer},
      {xplane::kConsumerType, Meaning::kConsumerType},
  });
  for (const auto& [known, meaning] : kMeanings) {
    if (name == known) return meaning;
  }
  return Meaning::kNone;
}

PlaneDecoder::StatType PlaneDecoder::LookUpStatType(uint64_t id) {
  const auto [entry, added] = stat_types_.try_emplace(id);
  if (added) {
    const auto found = plane_.stat_names.find(id);
    const std::string name = found == plane_.stat_names.end() ? absl::StrCat("unnamed ", id) : found->second;
    entry->second = {symbols_.Intern(name), MeaningOf(name)};
    if (id < first_stat_types_.size()) first_stat_types_[id] = entry->second;
  }
  return entry->second;
}

PlaneDecoder::EventType& PlaneDecoder::FindEventType(uint64_t id) {
  if (const auto found = event_types_.find(id); found != event_types_.end()) return found->second;
  return event_types_[id] = MakeEventType(id);
}

PlaneDecoder::EventType PlaneDecoder::MakeEventType(uint64_t id) {
  const auto found = plane_.event_types.find(id);
  if (found == plane_.event_types.end()) return {.name = symbols_.Intern(absl::StrCat("unnamed ", id))};
  const XPlaneOutline::EventType& given = found->second;
  // On a TPU the name is a whole HLO instruction.
  const bool shown =
      !given.display_name.empty() && (given.name.empty() || plane_.name.starts_with(xplane::kTpuPlanePrefix));
  const std::string_view name = shown ? given.display_name : given.name;
  EventType type = {.name = symbols_.Intern(name),
                    .named = true,
                    .host_kind = HostKind(given),
                    .device_kind = RefineKind(Kind::kKernel, name)};
  if (const std::optional<int64_t> number = SplitStepName(name).number) type.facts.step_number = *number + uint64_t{1};
  for (const std::string& stat : given.stats) ReadStat(stat, options_.args, type.facts, type.args);
  std::erase_if(type.args, [&](const Arg& arg) {
    const Meaning meaning = MeaningOf(symbols_.text(arg.key));
    return meaning == Meaning::kKind || meaning == Meaning::kOperator || meaning == Meaning::kCategory ||
           meaning == Meaning::kInstant;
  });
  return type;
}

std::vector<Arg> PlaneDecoder::PlaneStats() {
  Facts ignored;
  std::vector<Arg> args;
  for (const std::string& stat : plane_.stats) ReadStat(stat, /*keep=*/true, ignored, args);
  return args;
}

bool PlaneDecoder::ReadStat(std::string_view bytes, bool keep, Facts& facts, std::vector<Arg>& args) {
  // Most stats are of no use here, and their id comes first, so they are passed over without being decoded.
  if (!keep && bytes.size() > 1 && bytes[0] == wire::Tag(1, kVarint) &&
      FindStatType(wire::Reader(bytes.substr(1)).Varint()).meaning == Meaning::kNone) {
    return true;
  }
  uint64_t id = 0;
  wire::Reader reader(bytes);
  wire::Reader value({});
  while (reader.Next()) {
    if (reader.Is(1, kVarint)) {
      id = reader.number();
    } else {
      value = reader;
    }
  }
  const StatType type = FindStatType(id);
  if (!keep && type.meaning == Meaning::kNone) return reader.ok();
  Arg arg = {.key = type.name, .bits = value.number()};
  if (value.Is(2, wire::kFixed64)) {
    arg.type = Arg::kDouble;
  } else if (value.Is(3, kVarint)) {
    arg.type = Arg::kUint;
  } else if (value.Is(7, kVarint)) {
    arg = {type.name, Arg::kString, FindStatType(value.number()).name};
  } else if (value.Is(5, kBytes)) {
    // Sizes and shapes come in endless variety, so they are interned only when they are wanted.
    const bool only_presence = type.meaning >= Meaning::kShapes && type.meaning <= Meaning::kMemsetDetails;
    arg = {type.name, Arg::kString, keep || options_.shapes || !only_presence ? symbols_.Intern(value.bytes()) : 0};
  } else if (value.Is(6, kBytes)) {
    arg = {type.name, Arg::kString, symbols_.Intern(absl::Base64Escape(value.bytes()))};
  } else if (!value.Is(4, kVarint)) {
    arg = {type.name, Arg::kString, 0};
  }
  Note(type.meaning, arg, facts);
  if (keep) args.push_back(arg);
  return reader.ok();
}

void PlaneDecoder::Note(Meaning meaning, const Arg& arg, Facts& facts) {
  const StringId text = arg.type == Arg::kString ? static_cast<StringId>(arg.bits) : 0;
  const uint64_t whole = arg.type == Arg::kInt || arg.type == Arg::kUint ? arg.bits : 0;
  const auto device_work = [&](Kind kind) {
    facts.device_kind = kind;
    facts.shape = text;
  };
  switch (meaning) {
    case Meaning::kNone:
      break;
    case Meaning::kRoot:
      facts.is_root = whole != 0;
      break;
    case Meaning::kStepNumber:
      if (text == 0) facts.step_number = whole + 1;
      break;
    case Meaning::kInferred:
      builder_.process().steps_inferred_from = symbols_.text(text);
      break;
    case Meaning::kCollective:
      facts.is_collective = whole != 0;
      break;
    case Meaning::kUnfinished:
      facts.unfinished = whole != 0;
      break;
    case Meaning::kInstant:
      facts.instant = whole != 0;
      break;
    case Meaning::kCorrelation:
      facts.correlation = whole;
      break;
    case Meaning::kFrameworkOp:
      facts.framework_op = text;
      break;
    case Meaning::kHloOp:
      facts.hlo_op = text;
      break;
    case Meaning::kSourceOp:
      facts.source_op = text;
      break;
    case Meaning::kShapes:
      facts.shape = text;
      break;
    case Meaning::kKernelDetails:
      return device_work(Kind::kKernel);
    case Meaning::kMemcpyDetails:
      return device_work(Kind::kCopy);
    case Meaning::kMemsetDetails:
      return device_work(Kind::kMemset);
    case Meaning::kKind:
      facts.kind = KindFromName(symbols_.text(text));
      break;
    case Meaning::kOperator:
      facts.stated_op = text;
      break;
    case Meaning::kCategory:
      facts.category = text;
      break;
    case Meaning::kValue:
      facts.value = AsNumber(arg);
      break;
    case Meaning::kProducer:
      facts.producer = arg.bits;
      break;
    case Meaning::kProducerType:
      facts.producer_type = whole;
      break;
    case Meaning::kConsumer:
      facts.consumer = arg.bits;
      break;
    case Meaning::kConsumerType:
      facts.consumer_type = whole;
      break;
  }
  if (arg.type == Arg::kDouble && !facts.value) facts.value = AsNumber(arg);
}

Label PlaneDecoder::MakeLabel(const EventType& type, const Facts& facts, TrackKind track, int64_t duration) {
  Label label = {.name = type.name,
                 .category = type.facts.category,
                 .shape = options_.shapes ? facts.shape : 0,
                 .kind = type.host_kind,
                 .instant = type.facts.instant,
                 .unfinished = facts.unfinished};
  if (track == TrackKind::kCounters) {
    label.kind = Kind::kCounter;
  } else if (track == TrackKind::kMarkers) {
    label.kind = Kind::kMarker;
  } else if (track == TrackKind::kStream) {
    label.kind = facts.device_kind.value_or(Kind::kKernel) == Kind::kKernel ? type.device_kind : *facts.device_kind;
    if (facts.kind && IsDeviceWork(*facts.kind)) label.kind = *facts.kind;
    label.op = facts.source_op != 0 ? facts.source_op : facts.hlo_op != 0 ? facts.hlo_op : facts.framework_op;
    // A conversion spells its operators anew for XProf, and keeps the original apart.
    if (facts.kind) label.op = facts.stated_op;
  } else if (facts.kind && *facts.kind < Kind::kKernel) {
    label.kind = *facts.kind;
  } else if (facts.is_root) {
    label.kind = Kind::kStep;
  } else if (facts.is_collective) {
    label.kind = Kind::kCollective;
  } else if (facts.correlation != 0) {
    label.kind = Kind::kRuntime;
  } else if (duration == 0 && label.kind == Kind::kScope) {
    label.instant = true;  // Allocations among them, which name an operator but are none.
  } else if ((facts.framework_op != 0 || facts.hlo_op != 0) && label.kind == Kind::kScope) {
    label.kind = Kind::kOperator;
  }
  return label;
}

absl::Status PlaneDecoder::AddEvent(std::string_view bytes, uint32_t track, int64_t line_start_ns) {
  const auto malformed = [] { return absl::DataLossError("an event is malformed"); };
  uint64_t type_id = 0;
  int64_t offset_ps = 0;
  int64_t duration_ps = 0;
  bool timed = true;
  const char* stats = nullptr;
  wire::Reader reader(bytes);
  for (const char* field = reader.position(); reader.Next(); field = reader.position()) {
    if (reader.Is(1, kVarint)) {
      type_id = reader.number();
    } else if (reader.Is(2, kVarint)) {
      offset_ps = reader.signed_number();
    } else if (reader.Is(3, kVarint)) {
      duration_ps = reader.signed_number();
    } else if (reader.Is(4, kBytes) && stats == nullptr) {
      stats = field;
    } else if (reader.Is(5, kVarint)) {
      timed = false;
    }
  }
  int64_t end_ps = 0;
  if (!reader.ok()) return malformed();
  if (!timed || duration_ps < 0 || __builtin_add_overflow(offset_ps, duration_ps, &end_ps)) {
    ++untimed_events_;
    return absl::OkStatus();
  }

  EventType& type = FindEventType(type_id);
  if (!type.named) ++unnamed_events_;
  Facts facts = type.facts;
  if (options_.args) args_ = type.args;
  if (stats != nullptr) {
    for (reader = wire::Reader({stats, bytes.data() + bytes.size()}); reader.Next();) {
      if (reader.Is(4, kBytes) && !ReadStat(reader.bytes(), options_.args, facts, args_)) return malformed();
      if (args_.size() > kMaxListed) return TooManyListed("arguments to one event");
    }
  }

  // Both ends are rounded, and not the duration, so that what nested still does.
  const int64_t offset = RoundToNanoseconds(offset_ps);
  Event event = {.start = line_start_ns + offset, .duration = RoundToNanoseconds(end_ps) - offset};
  const Label label = MakeLabel(type, facts, builder_.process().tracks[track].kind, event.duration);
  if (!type.last_id || label != type.last_label) {
    type.last_label = label;
    type.last_id = symbols_.Intern(label);
  }
  event.label = *type.last_id;
  event.id = label.kind == Kind::kStep      ? facts.step_number
             : label.kind == Kind::kCounter ? std::bit_cast<uint64_t>(facts.value.value_or(0))
                                            : facts.correlation;
  if (options_.args) {
    event.args = symbols_.AddArgs(args_);
    const auto add_end = [&](uint64_t key, FlowEnd::Role role) {
      builder_.AddFlowEnd({key, event.start, event.duration, track, role, FlowEnd::kExact});
    };
    if (facts.producer) add_end(absl::HashOf(facts.producer_type, *facts.producer), FlowEnd::kSource);
    if (facts.consumer) add_end(absl::HashOf(facts.consumer_type, *facts.consumer), FlowEnd::kTarget);
  }
  builder_.Add(track, event);
  return absl::OkStatus();
}

}  // namespace fleetprof::trace
