#include "trace/read/chrome_reader.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "trace/read/chrome_events.h"
#include "trace/read/limits.h"
#include "trace/utf8.h"

namespace fleetprof::trace {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

JsonValue* FieldOf(ChromeEvent& event, std::string_view key) {
  if (key == "ph") return &event.phase;
  if (key == "ts") return &event.time;
  if (key == "pid") return &event.pid;
  if (key == "tid") return &event.tid;
  if (key == "name") return &event.name;
  if (key == "cat") return &event.category;
  if (key == "dur") return &event.duration;
  if (key == "id" || key == "id2") return &event.id;
  if (key == "bp") return &event.binding;
  return key == "s" ? &event.scope : nullptr;
}

// Values are built in place. Copying one just after it was written stalls the processor.
void ParseEvent(JsonCursor& cursor, ChromeEvent& event) {
  for (JsonValue* field : {&event.phase, &event.name, &event.category, &event.pid, &event.tid, &event.time,
                           &event.duration, &event.id, &event.scope, &event.binding}) {
    *field = {};
  }
  event.args.clear();
  event.empty = true;
  std::string scratch;
  for (bool more = cursor.Enter('{'); more; more = cursor.Continue('}')) {
    const JsonValue key = cursor.Key();
    event.empty = false;
    if (key.raw == "args" && cursor.Peek() == '{') {
      for (bool inner = cursor.Enter('{'); inner; inner = cursor.Continue('}')) {
        // One too many is enough to have the event refused.
        if (event.args.size() > kMaxListed) event.args.pop_back();
        new (&event.args.emplace_back()) JsonMember{cursor.Key(), cursor.Value()};
      }
    } else if (JsonValue* field = FieldOf(event, key.plain ? key.raw : JsonText(key, scratch))) {
      new (field) JsonValue(cursor.Value());
    } else {
      cursor.Value();
    }
  }
}

JsonValue MemberOf(const JsonValue& object, std::string_view key) {
  JsonCursor cursor(object.raw);
  for (bool more = object.type == JsonValue::kObject && cursor.Enter('{'); more; more = cursor.Continue('}')) {
    const bool wanted = cursor.Key().raw == key;
    if (const JsonValue value = cursor.Value(); wanted) return value;
  }
  return {};
}

// Until `visit` returns false.
template <typename Visitor>
void ForEachElement(const JsonValue& array, Visitor visit) {
  JsonCursor cursor(array.raw);
  for (bool more = array.type == JsonValue::kArray && cursor.Enter('['); more; more = cursor.Continue(']')) {
    if (!visit(cursor.Value())) return;
  }
}

absl::Status ReadHeaderField(std::string_view key, const JsonValue& value, ChromeHeader& header) {
  std::string scratch;
  if (key == "schemaVersion") {
    header.from_pytorch = true;
  } else if (key == "baseTimeNanoseconds") {
    header.base_time_ns = std::clamp<int64_t>(JsonScaled(value).value_or(0), 0, kMaxTime);
  } else if (key == "distributedInfo") {
    header.identity.rank = JsonScaled(MemberOf(value, "rank"));
    if (header.identity.rank < 0) header.identity.rank.reset();
  } else if (key == "host_name") {
    header.identity.host = JsonText(value, scratch);
  } else if (key == "deviceProperties") {
    ForEachElement(value, [&](const JsonValue& device) {
      const std::string name(JsonText(MemberOf(device, "name"), scratch));
      const char* vendor = absl::StrContains(name, "NVIDIA") || absl::StrContains(name, "Tesla") ? "Nvidia"
                           : absl::StrContains(name, "AMD")                                      ? "AMD"
                                                                                                 : "";
      header.devices[JsonScaled(MemberOf(device, "id")).value_or(0)] = {name, vendor};
      return header.devices.size() <= kMaxListed;
    });
  } else if (key == "WARNING" || key == "ERROR") {
    // Where PyTorch tells of records that it dropped.
    ForEachElement(value, [&](const JsonValue& line) {
      header.warnings.emplace_back(absl::StripAsciiWhitespace(JsonText(line, scratch)));
      return header.warnings.size() <= kMaxListed;
    });
  }
  if (header.identity.host.size() > kMaxTitleBytes) return TitleTooLong("the host's name");
  if (header.devices.size() > kMaxListed) return TooManyListed("devices");
  return header.warnings.size() > kMaxListed ? TooManyListed("warnings") : absl::OkStatus();
}

class ChromeReader {
 public:
  ChromeReader(Input& input, std::string_view file, const ReadOptions& options, Symbols& symbols)
      : input_(input), file_(file), options_(options), events_(options, symbols) {}

  absl::StatusOr<std::vector<Process>> Read() && {
    if (input_.window().starts_with(kByteOrderMark)) input_.Consume(kByteOrderMark.size());
    const bool whole = Peek() == '[' ? ReadEvents(/*must_close=*/false) : ReadObject();
    if (!input_.status().ok()) return input_.status();
    if (status_.ok() && !has_events_) {
      return whole ? absl::InvalidArgumentError("it is JSON, but has no \"traceEvents\"")
                   : absl::DataLossError("it ends before any \"traceEvents\"");
    }
    if (whole) ExpectEnd();
    if (!status_.ok()) return status_;
    if (!whole || input_.cut_short()) {
      header_.warnings.push_back(
          absl::StrCat(ToUtf8(file_), " is cut short: whatever followed byte ", input_.offset(), " is missing"));
    }
    return std::move(events_).Finish(header_);
  }

 private:
  // Skips white space. Returns the next character, or 0 at the end.
  char Peek() {
    while (input_.Fill(1)) {
      JsonCursor cursor(input_.window());
      const char next = cursor.Peek();
      input_.Consume(static_cast<size_t>(cursor.position() - input_.window().data()));
      if (!input_.window().empty()) return next;
    }
    return 0;
  }
  bool Take(char expected) { return Peek() == expected && (input_.Consume(1), true); }

  bool Fail(uint64_t offset, const absl::Status& cause) {
    status_ = {cause.code(), absl::StrCat("at byte ", offset, ": ", cause.message())};
    return false;
  }

  // Runs `parse` on the window, with more data for as long as it runs out. What it parsed stays valid until the next
  // read. False at a fault, or if the file ends first.
  template <typename Parser>
  bool Parse(Parser parse) {
    while (true) {
      const std::string_view window = input_.window();
      JsonCursor cursor(window);
      parse(cursor);
      const auto size = static_cast<size_t>(cursor.position() - window.data());
      if (cursor.ok()) return input_.Consume(size), true;
      if (!cursor.ran_out()) {
        // A crash may leave zeros where the last blocks should be.
        const uint64_t offset = input_.offset() + size;
        const absl::Status fault = absl::DataLossError(cursor.fault());
        return window[size] == 0 && OnlyZerosFrom(size) ? false : Fail(offset, fault);
      }
      if (window.size() > kMaxItemBytes) return Fail(input_.offset(), ItemTooLarge());
      input_.Fill(std::min(2 * window.size(), kMaxItemBytes) + 1);
      if (input_.window().size() == window.size()) return false;
    }
  }

  bool OnlyZerosFrom(size_t size) {
    for (input_.Consume(size); input_.Fill(1); input_.Consume(input_.window().size())) {
      if (input_.window().find_first_not_of('\0') != std::string_view::npos) return false;
    }
    return true;
  }

  bool Expected(const char* what) {
    return Parse([&](JsonCursor& cursor) { cursor.Fail(what); });
  }

  void ExpectEnd() {
    Peek();
    Expected("the end of the file");
  }

  // These return whether they reached their closing bracket. The format lets a bare array go without one.
  bool ReadEvents(bool must_close) {
    has_events_ = true;
    input_.Consume(1);
    ChromeEvent event;
    for (uint64_t count = 1;; ++count) {
      if (Take(']')) return true;
      if (input_.window().empty()) return !must_close;
      if (Peek() != '{') {
        if (count > 1 || must_close) return Expected("an event's '{'");
        return Fail(input_.offset(), absl::InvalidArgumentError("it is JSON, but no list of events"));
      }
      const uint64_t offset = input_.offset();
      if (!Parse([&](JsonCursor& cursor) { ParseEvent(cursor, event); })) return false;
      if (absl::Status added = events_.Add(event); !added.ok()) return Fail(offset, added);
      if (!Take(',') && Peek() != ']' && !input_.window().empty()) return Expected("',' or ']'");
      if (count % 65536 == 0 && options_.progress) options_.progress(file_, input_.share_read());
    }
  }

  bool ReadObject() {
    if (!Take('{')) return Expected("'{' or '['");
    while (!Take('}')) {
      std::string key, scratch;
      if (!Parse([&](JsonCursor& cursor) { key = JsonText(cursor.Key(), scratch); })) return false;
      if (key == "traceEvents") {
        if (!(Peek() == '[' ? ReadEvents(/*must_close=*/true) : Expected("'['"))) return false;
      } else {
        JsonValue value;
        const auto parse = [&](JsonCursor& cursor) {
          value = cursor.Value();
          if (cursor.Peek() == 0) cursor.Fail("',' or '}'");  // A number may go on.
        };
        const uint64_t offset = input_.offset();
        if (!Parse(parse)) return false;
        if (absl::Status read = ReadHeaderField(key, value, header_); !read.ok()) return Fail(offset, read);
      }
      if (!Take(',') && Peek() != '}') return Expected("',' or '}'");
    }
    return true;
  }

  Input& input_;
  std::string_view file_;
  const ReadOptions& options_;
  ChromeEvents events_;
  ChromeHeader header_;
  bool has_events_ = false;
  absl::Status status_;
};

}  // namespace

bool LooksLikeJson(std::string_view head) {
  const std::string_view text = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(head, kByteOrderMark));
  if (!text.empty() && text[0] != '{' && text[0] != '[') return false;
  // After its first plane's tag and length, an XSpace has a tag, and those are control characters.
  return head[0] != '\n' ||
         std::ranges::none_of(head.substr(0, 16), [](unsigned char c) { return c < ' ' && !absl::ascii_isspace(c); });
}

absl::StatusOr<std::vector<Process>> ReadChrome(Input& input, std::string_view file, const ReadOptions& options,
                                                Symbols& symbols) {
  return ChromeReader(input, file, options, symbols).Read();
}

}  // namespace fleetprof::trace
