// Walks JSON text in place.
//
// JSON libraries want a whole, valid document and give numbers as doubles. A trace may be larger than memory or cut
// short, and its timestamps need 19 digits. This also forgives what profilers are known to write: a trailing comma,
// NaN and Infinity, a control character or a stray backslash in a string.
//
//   for (bool more = cursor.Enter('{'); more; more = cursor.Continue('}')) Use(cursor.Key(), cursor.Value());
//
// After a fault every loop ends, and every value is empty.
#ifndef FLEETPROF_TRACE_READ_JSON_CURSOR_H_
#define FLEETPROF_TRACE_READ_JSON_CURSOR_H_

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace fleetprof::trace {

struct JsonValue {
  enum Type : uint8_t { kAbsent, kNull, kBool, kNumber, kString, kArray, kObject };

  // As written. A string's has no quotes.
  std::string_view raw;
  Type type = kAbsent;
  bool plain = true;  // A string with no escapes and only ASCII, whose raw form is its text.

  explicit operator bool() const { return type > kNull; }
};

class JsonCursor {
 public:
  explicit JsonCursor(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {}

  // The next character that is not white space, or 0 at the end or after a fault.
  char Peek() {
    for (; at_ != end_; ++at_) {
      if (*at_ > ' ' || (*at_ != ' ' && *at_ != '\n' && *at_ != '\r' && *at_ != '\t')) return *at_;
    }
    return 0;
  }
  bool Take(char expected) { return Peek() == expected && (++at_, true); }

  // Each returns whether a member or an element follows.
  bool Enter(char opening);
  bool Continue(char closing);

  JsonValue Key();
  JsonValue Value();

  // Stops the cursor. At the end of the text, `expected` is taken to be missing only because the text ran out.
  void Fail(const char* expected);

  bool ok() const { return fault_ == nullptr; }
  bool ran_out() const { return !ok() && fault_at_ == end_; }
  std::string fault() const;
  const char* position() const { return ok() ? at_ : fault_at_; }

 private:
  JsonValue String();
  JsonValue Word();

  const char* at_;
  const char* end_;
  const char* fault_ = nullptr;
  const char* fault_at_ = nullptr;
  int depth_ = 0;
};

// A value's text in UTF-8, which may be in `scratch`. A string that is not UTF-8 is read as Windows-1252, and then
// `guessed_encoding` is set.
std::string_view JsonText(const JsonValue& value, std::string& scratch, bool* guessed_encoding = nullptr);

// The value as valid JSON with no white space.
void AppendCanonicalJson(std::string& out, const JsonValue& value);

// A number, quoted or not, times 10^`shift` and rounded, with no loss of digits. Empty if it is none, or too large.
std::optional<int64_t> JsonScaled(const JsonValue& value, int shift = 0);
std::optional<double> JsonDouble(const JsonValue& value);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_READ_JSON_CURSOR_H_
