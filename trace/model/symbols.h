// What a trace's events refer to by number: strings, labels and lists of arguments.
//
// A label is all that many events have in common, so that each event needs only four bytes for it.
//
//   const LabelId mm = symbols.Intern(Label{.name = symbols.Intern("aten::mm"), .kind = Kind::kOperator});
//
// Reading is thread-safe, and adding is not.
#ifndef FLEETPROF_TRACE_MODEL_SYMBOLS_H_
#define FLEETPROF_TRACE_MODEL_SYMBOLS_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "trace/model/column.h"

namespace fleetprof::trace {

using StringId = uint32_t;  // 0 is the empty string.
using LabelId = uint32_t;
using ArgsId = uint64_t;  // 0 is the empty list.

enum class Kind : uint8_t {
  // On the host.
  kScope,       // A range that the program named.
  kStep,        // One iteration of training or serving.
  kOperator,    // A framework's operator.
  kPython,      // A call of a Python function.
  kRuntime,     // A call into a device's runtime or driver, such as a launch.
  kCollective,  // Communication between ranks.
  // Work on a device.
  kKernel,
  kCommunication,  // A kernel that communicates between devices.
  kCopy,
  kMemset,
  // Neither: nothing is kept busy by these.
  kMarker,  // Annotations and waits drawn on a device's timeline, and a profiler's notes on itself.
  kCounter,
};

inline bool IsDeviceWork(Kind kind) { return kind >= Kind::kKernel && kind <= Kind::kMemset; }
inline bool IsKernel(Kind kind) { return kind == Kind::kKernel || kind == Kind::kCommunication; }

// "scope", "kernel" and so on, as JSON and SQL spell them.
std::string_view KindName(Kind kind);
std::optional<Kind> KindFromName(std::string_view name);

struct Label {
  StringId name = 0;
  StringId category = 0;  // Chrome's "cat".
  StringId op = 0;        // For device work, the operator that the file itself names.
  StringId shape = 0;     // Input shapes or launch dimensions, if the reader was asked for them.
  Kind kind = Kind::kScope;
  bool instant = false;
  bool unfinished = false;  // Still open when the trace ended, and cut there.

  bool operator==(const Label&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Label& label) {
    return H::combine(std::move(hash), label.name, label.category, label.op, label.shape, label.kind, label.instant,
                      label.unfinished);
  }
};

struct Arg {
  enum Type : uint8_t {
    kInt,
    kUint,
    kDouble,  // `bits` holds the double's.
    kString,  // `bits` is a StringId.
    kJson,    // The same, for JSON text: an array, an object, true, false or null.
  };
  StringId key = 0;
  Type type = kInt;
  uint64_t bits = 0;
};

// Appends the list with which `encoded` begins.
void DecodeArgs(std::string_view encoded, std::vector<Arg>& args);

class Symbols {
 public:
  Symbols();

  // Bytes that are not UTF-8 become U+FFFD, so whatever comes out may go into JSON, Protobuf or SQL.
  StringId Intern(std::string_view text);
  LabelId Intern(const Label& label);
  ArgsId AddArgs(std::span<const Arg> args);

  std::string_view text(StringId id) const { return strings_[id]; }
  const Label& label(LabelId id) const { return labels_[id]; }
  std::string_view name(LabelId id) const { return text(labels_[id].name); }
  size_t label_count() const { return labels_.size(); }
  size_t string_count() const { return strings_.size(); }

  // Appends the list to `args`.
  void ReadArgs(ArgsId id, std::vector<Arg>& args) const { DecodeArgs(encoded_args().substr(id), args); }
  // All lists. Each begins at the offset that is its id.
  std::string_view encoded_args() const { return {args_.begin(), args_.end()}; }

 private:
  std::deque<std::string> strings_;  // Its elements never move, so the keys below stay valid.
  absl::flat_hash_map<std::string_view, StringId> string_ids_;
  std::vector<Label> labels_;
  absl::flat_hash_map<Label, LabelId> label_ids_;
  Column<char> args_;  // Varints: for each list its length, and then each argument's key with its type, and its bits.
  absl::flat_hash_map<size_t, ArgsId> recent_args_;
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_MODEL_SYMBOLS_H_
