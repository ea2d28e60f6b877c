#include "trace/read/xplane_outline.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "trace/read/limits.h"
#include "trace/utf8.h"
#include "trace/xplane_names.h"

namespace fleetprof::trace {
namespace {

using wire::kBytes;
using wire::kVarint;

bool IsName(std::string_view text) {
  return !text.empty() && IsUtf8(text) && std::ranges::none_of(text, [](unsigned char c) { return c < ' '; });
}

class OutlineReader {
 public:
  OutlineReader(Input& input, const ReadOptions& options) : fields_(input), options_(options) {}

  absl::StatusOr<XPlaneOutline> Read() {
    bool has_text = false;
    while (fields_.Next(FieldStream::kWholeFile)) {
      if (fields_.Is(1, kBytes)) {
        ReadPlane(outline_.planes.emplace_back());
        if (outline_.planes.size() > kMaxTracks) fields_.Fail(TooManyTracks());
      } else if (fields_.Is(2, kBytes) || fields_.Is(3, kBytes)) {
        if (const auto text = fields_.Bytes()) Keep(*text, outline_.warnings, "warnings");
        has_text = true;
      } else if (fields_.Is(4, kBytes)) {
        if (outline_.host.empty()) outline_.host = ToUtf8(Title("the host's name"));
        has_text = true;
      }
    }
    outline_.cut_short = fields_.cut_short();
    const bool named = std::ranges::any_of(outline_.planes, [](const auto& plane) { return IsName(plane.name); });
    const bool only_text = has_text && outline_.planes.empty() && fields_.status().ok() && !outline_.cut_short;
    if (!named && !only_text && !absl::IsResourceExhausted(fields_.status())) {
      return absl::DataLossError("at byte 0: it is neither XPlane nor Chrome JSON");
    }
    if (!fields_.status().ok()) return fields_.status();
    return std::move(outline_);
  }

 private:
  // What the outline keeps may take a quarter of the memory that the events may.
  std::string_view Charged(std::string_view text) {
    constexpr uint64_t kBytesPerEntry = 64;
    constexpr uint64_t kAlwaysAllowed = uint64_t{16} << 20;
    kept_bytes_ += kBytesPerEntry + text.size();
    if (kept_bytes_ <= kAlwaysAllowed || kept_bytes_ / (kBytesPerEvent / 4) <= options_.max_events) return text;
    fields_.Fail(absl::ResourceExhaustedError("it has more names than fit in memory here. Use a larger machine"));
    return "";
  }

  void Keep(std::string_view text, std::vector<std::string>& list, std::string_view what) {
    if (!fields_.status().ok()) return;
    list.emplace_back(Charged(text));
    if (list.size() > kMaxListed) fields_.Fail(TooManyListed(what));
  }

  std::string_view Title(std::string_view what) {
    const std::string_view text = fields_.Bytes().value_or("");
    if (text.size() <= kMaxTitleBytes) return Charged(text);
    fields_.Fail(TitleTooLong(what));
    return "";
  }

  void ReadPlane(XPlaneOutline::Plane& plane) {
    for (const uint64_t end = fields_.Enter(); fields_.Next(end);) {
      if (fields_.Is(2, kBytes)) {
        plane.name = Title("a plane's name");
      } else if (fields_.Is(3, kBytes)) {
        ReadLine(plane);
      } else if (plane.name == xplane::kProgramsPlane) {
        continue;
      } else if (fields_.Is(4, kBytes)) {
        ReadEntry([&](uint64_t id, wire::Reader& type) {
          XPlaneOutline::EventType& found = plane.event_types[id];
          while (type.Next()) {
            if (type.Is(2, kBytes)) found.name = type.bytes();
            if (type.Is(4, kBytes)) found.display_name = type.bytes();
            if (type.Is(5, kBytes)) Keep(type.bytes(), found.stats, "arguments to one event");
          }
        });
      } else if (fields_.Is(5, kBytes)) {
        ReadEntry([&](uint64_t id, wire::Reader& type) {
          std::string& name = plane.stat_names[id];
          while (type.Next()) {
            if (type.Is(2, kBytes)) name = type.bytes();
          }
        });
      } else if (fields_.Is(6, kBytes)) {
        if (const auto stat = fields_.Bytes()) Keep(*stat, plane.stats, "stats on one plane");
      }
    }
  }

  template <typename Visitor>
  void ReadEntry(Visitor visit) {
    const std::optional<std::string_view> bytes = fields_.Bytes();
    if (!bytes) return;
    uint64_t key = 0;
    std::string_view value;
    wire::Reader entry(Charged(*bytes));
    while (entry.Next()) {
      if (entry.Is(1, kVarint)) key = entry.number();
      if (entry.Is(2, kBytes)) value = entry.bytes();
    }
    wire::Reader message(value);
    visit(key, message);
    if (!entry.ok() || !message.ok()) fields_.Malformed("an entry of a plane's names");
  }

  void ReadLine(XPlaneOutline::Plane& plane) {
    XPlaneOutline::Line line;
    std::string display_name;
    const uint64_t events_before = outline_.events;
    line.end = fields_.Enter();
    while (fields_.Next(line.end)) {
      if (fields_.Is(4, kBytes)) {
        if (outline_.events++ == events_before) line.begin = fields_.field_offset();
        if (outline_.events > options_.max_events) fields_.Fail(TooManyEvents(options_));
      } else if (fields_.Is(1, kVarint)) {
        line.id = fields_.number();
      } else if (fields_.Is(2, kBytes)) {
        line.name = ToUtf8(Charged(fields_.Bytes().value_or("")));
      } else if (fields_.Is(3, kVarint)) {
        line.timestamp_ns = fields_.number();
      } else if (fields_.Is(11, kBytes)) {
        display_name = ToUtf8(Charged(fields_.Bytes().value_or("")));
      }
    }
    if (outline_.events == events_before) return;
    if (line.name.empty()) line.name = display_name;
    plane.lines.push_back(std::move(line));
    if (++lines_ > kMaxTracks) fields_.Fail(TooManyTracks());
  }

  FieldStream fields_;
  const ReadOptions& options_;
  XPlaneOutline outline_;
  size_t lines_ = 0;
  uint64_t kept_bytes_ = 0;
};

}  // namespace

bool FieldStream::Next(uint64_t end) {
  if (stopped_) return false;
  if (unread_ <= input_.window().size()) {
    input_.Consume(std::exchange(unread_, 0));
  } else if (!input_.Skip(std::exchange(unread_, 0))) {
    return CutShort();
  }
  field_offset_ = input_.offset();
  if (field_offset_ >= end) return false;
  const bool at_hand = input_.Fill(2 * wire::kMaxVarintBytes);
  const std::string_view window = input_.window();
  if (window.empty() && end == kWholeFile && !input_.cut_short()) return false;

  wire::Reader reader(window);
  tag_ = reader.Varint();
  const uint64_t type = tag_ & 7;
  value_ = type == kVarint || type == kBytes ? reader.Varint() : 0;
  if (!reader.ok()) return at_hand ? Malformed("a number") : CutShort();
  if (tag_ < 8 || (type > kBytes && type != wire::kFixed32)) return Malformed("a field's tag");
  input_.Consume(static_cast<size_t>(reader.position() - window.data()));
  unread_ = type == kBytes ? value_ : type == wire::kFixed64 ? 8 : type == wire::kFixed32 ? 4 : 0;
  if (input_.offset() > end || unread_ >= end - input_.offset() + (end != kWholeFile ? 1 : 0)) {
    return Fail(absl::DataLossError("a field is longer than the message that holds it"));
  }
  return true;
}

std::optional<std::string_view> FieldStream::Bytes() {
  if (unread_ > kMaxItemBytes) {
    Fail(ItemTooLarge());
  } else if (!input_.Fill(unread_)) {
    CutShort();
  } else {
    return input_.window().substr(0, unread_);
  }
  return std::nullopt;
}

bool FieldStream::Fail(const absl::Status& cause) {
  status_.Update({cause.code(), absl::StrCat("at byte ", field_offset_, ": ", cause.message())});
  stopped_ = true;
  return false;
}

bool FieldStream::Malformed(std::string_view what) {
  return Fail(absl::DataLossError(absl::StrCat(what, " is malformed")));
}

bool FieldStream::CutShort() {
  stopped_ = cut_short_ = true;
  return false;
}

absl::StatusOr<XPlaneOutline> ReadOutline(Input& input, const ReadOptions& options) {
  return OutlineReader(input, options).Read();
}

}  // namespace fleetprof::trace
