#include "trace/read/json_cursor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "trace/model/json_text.h"
#include "trace/read/decoders.h"
#include "trace/read/options.h"
#include "trace/utf8.h"

namespace fleetprof::trace {
namespace {

constexpr const char* kTooDeep = "less nesting";

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// The top bit of the first byte that is a quote, a backslash or beyond ASCII is the lowest that is set.
uint64_t SpecialBytes(uint64_t word) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  const auto equal = [&](char c) { return ((word ^ kOnes * c) - kOnes) & ~(word ^ kOnes * c); };
  return (equal('"') | equal('\\') | word) & kOnes * 0x80;
}

std::optional<char32_t> TakeUnicodeEscape(std::string_view& text) {
  uint32_t code = 0;
  if (text.size() < 6 || !text.starts_with("\\u") ||
      std::from_chars(&text[2], &text[2] + 4, code, 16).ptr != &text[2] + 4) {
    return std::nullopt;
  }
  text.remove_prefix(6);
  return code;
}

void TakeEscape(std::string_view& text, std::string& out) {
  if (std::optional<char32_t> code = TakeUnicodeEscape(text)) {
    std::string_view rest = text;
    if (const char32_t low = TakeUnicodeEscape(rest).value_or(0);
        (*code & 0xFC00) == 0xD800 && (low & 0xFC00) == 0xDC00) {
      code = 0x10000 + ((*code & 0x3FF) << 10 | (low & 0x3FF));
      text = rest;
    }
    return AppendCodePoint(out, *code);
  }
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  const size_t known = text.size() < 2 ? std::string_view::npos : kLetters.find(text[1]);
  out += known == std::string_view::npos ? '\\' : kMeanings[known];
  text.remove_prefix(known == std::string_view::npos ? 1 : 2);
}

void AppendCanonical(std::string& out, JsonCursor& cursor, std::string& scratch) {
  const char opening = cursor.Peek();
  if (opening != '[' && opening != '{') return AppendCanonicalJson(out, cursor.Value());
  const char closing = opening == '[' ? ']' : '}';
  out += opening;
  for (bool more = cursor.Enter(opening); more;) {
    if (opening == '{') AppendJsonString(out, JsonText(cursor.Key(), scratch)), out += ':';
    AppendCanonical(out, cursor, scratch);
    more = cursor.Continue(closing);
    if (more) out += ',';
  }
  out += closing;
}

}  // namespace

void JsonCursor::Fail(const char* expected) {
  if (!ok()) return;
  fault_ = expected;
  fault_at_ = at_;
  at_ = end_;
}

std::string JsonCursor::fault() const {
  if (fault_ == kTooDeep) return absl::StrCat("arrays and objects nest more than ", kMaxNesting, " deep");
  if (ran_out()) return absl::StrCat("expected ", fault_, ", and the text ends");
  const auto byte = static_cast<unsigned char>(*fault_at_);
  const std::string found = absl::ascii_isgraph(byte) ? std::string{'\'', *fault_at_, '\''}
                                                      : absl::StrCat("the byte 0x", absl::Hex(byte, absl::kZeroPad2));
  return absl::StrCat("expected ", fault_, ", and found ", found);
}

bool JsonCursor::Enter(char opening) {
  if (depth_ >= kMaxNesting) Fail(kTooDeep);
  if (!Take(opening)) Fail(opening == '{' ? "'{'" : "'['");
  if (!ok() || Take(opening == '{' ? '}' : ']')) return false;
  ++depth_;
  return true;
}

bool JsonCursor::Continue(char closing) {
  const bool comma = Take(',');
  if (Take(closing)) {
    --depth_;
    return false;
  }
  if (!comma) Fail(closing == '}' ? "',' or '}'" : "',' or ']'");
  return ok();
}

JsonValue JsonCursor::Key() {
  if (Peek() != '"') {
    Fail("a name in double quotes");
    return {};
  }
  const JsonValue key = String();
  if (!Take(':')) Fail("':'");
  return key;
}

JsonValue JsonCursor::String() {
  const char* const begin = ++at_;
  bool plain = true;
  while (at_ < end_) {
    if (uint64_t word = 0; end_ - at_ >= 8) {
      std::memcpy(&word, at_, 8);
      const uint64_t special = SpecialBytes(word);
      at_ += std::countr_zero(special) / 8;
      if (special == 0) continue;
    }
    const char c = *at_++;
    if (c == '"') return {{begin, at_ - 1}, JsonValue::kString, plain};
    if (c == '\\' && at_ != end_) ++at_;
    plain &= c != '\\' && (c & 0x80) == 0;
  }
  Fail("a closing quote");
  return {};
}

JsonValue JsonCursor::Word() {
  const char* const begin = at_;
  while (at_ != end_ && IsDigit(*at_)) ++at_;
  const char* const digits_end = at_;
  while (at_ != end_ && (absl::ascii_isalnum(*at_) || *at_ == '.' || *at_ == '-' || *at_ == '+')) ++at_;
  if (digits_end != begin && (at_ == digits_end || (*digits_end == '.' && std::all_of(digits_end + 1, at_, IsDigit)))) {
    return {{begin, at_}, JsonValue::kNumber};
  }
  const JsonValue word = {{begin, at_}, JsonValue::kNumber};
  if (word.raw == "null") return {word.raw, JsonValue::kNull};
  if (word.raw == "true" || word.raw == "false") return {word.raw, JsonValue::kBool};
  if (JsonDouble(word)) return word;
  if (at_ != end_) at_ = begin;
  Fail("a value");
  return {};
}

JsonValue JsonCursor::Value() {
  const char opening = Peek();
  if (opening == '"') return String();
  if (opening != '[' && opening != '{') return Word();
  const char* const begin = at_;
  for (bool more = Enter(opening); more; more = Continue(opening == '[' ? ']' : '}')) {
    if (opening == '{') Key();
    Value();
  }
  if (!ok()) return {};
  return {{begin, at_}, opening == '[' ? JsonValue::kArray : JsonValue::kObject};
}

std::string_view JsonText(const JsonValue& value, std::string& scratch, bool* guessed_encoding) {
  if (value.type == JsonValue::kNull) return "";
  if (value.plain && value.type <= JsonValue::kString) return value.raw;
  scratch.clear();
  if (value.type != JsonValue::kString) return AppendCanonicalJson(scratch, value), scratch;
  constexpr std::u32string_view kWindows1252 = U"€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008DŽ\u008F\u0090‘’“”•–—˜™š›œ\u009DžŸ";
  const bool is_utf8 = IsUtf8(value.raw);
  if (!is_utf8 && guessed_encoding != nullptr) *guessed_encoding = true;
  for (std::string_view rest = value.raw; !rest.empty();) {
    const auto byte = static_cast<unsigned char>(rest.front());
    if (byte == '\\') {
      TakeEscape(rest, scratch);
      continue;
    }
    if (is_utf8 || byte < 0x80) {
      scratch += rest.front();
    } else {
      AppendCodePoint(scratch, byte < 0xA0 ? kWindows1252[byte - 0x80] : byte);
    }
    rest.remove_prefix(1);
  }
  return scratch;
}

void AppendCanonicalJson(std::string& out, const JsonValue& value) {
  std::string scratch;
  if (value.type == JsonValue::kString) return AppendJsonString(out, JsonText(value, scratch));
  if (value.type == JsonValue::kNumber) {
    const std::string_view digits = absl::StripPrefix(value.raw, "-");
    const bool whole = std::ranges::all_of(digits, IsDigit) && (digits.size() == 1 || digits[0] != '0');
    return whole ? void(out += value.raw) : AppendJsonDouble(out, JsonDouble(value).value_or(0));
  }
  if (value.type < JsonValue::kArray) return void(out += value.raw);
  JsonCursor cursor(value.raw);
  AppendCanonical(out, cursor, scratch);
}

std::optional<int64_t> JsonScaled(const JsonValue& value, int shift) {
  if (value.type != JsonValue::kNumber && value.type != JsonValue::kString) return std::nullopt;
  std::string_view text = value.type == JsonValue::kString ? absl::StripAsciiWhitespace(value.raw) : value.raw;
  const bool negative = absl::ConsumePrefix(&text, "-");
  if (!negative) absl::ConsumePrefix(&text, "+");
  const auto take_digits = [&] {
    const std::string_view digits(text.begin(), std::ranges::find_if_not(text, IsDigit));
    text.remove_prefix(digits.size());
    return digits;
  };
  const std::string_view whole = take_digits();
  const std::string_view fraction = absl::ConsumePrefix(&text, ".") ? take_digits() : "";
  int exponent = 0;
  if (whole.empty() && fraction.empty()) return std::nullopt;
  if (!text.empty() && ((text[0] | 0x20) != 'e' || !absl::SimpleAtoi(text.substr(1), &exponent) || exponent > 400)) {
    return std::nullopt;
  }
  if (text.empty() && std::ssize(fraction) <= shift && std::ssize(whole) + shift <= 19) {
    // Nearly every number: 19 digits fit, and none is rounded away.
    uint64_t size = 0;
    for (const char c : whole) size = 10 * size + (c - '0');
    for (int at = 0; at < shift; ++at) size = 10 * size + (at < std::ssize(fraction) ? fraction[at] - '0' : 0);
    if (size > std::numeric_limits<int64_t>::max()) return std::nullopt;
    return negative ? -static_cast<int64_t>(size) : static_cast<int64_t>(size);
  }
  const auto digit = [&](size_t at) {
    return at < whole.size()                     ? whole[at] - '0'
           : at - whole.size() < fraction.size() ? fraction[at - whole.size()] - '0'
                                                 : 0;
  };
  const int64_t kept = static_cast<int64_t>(whole.size()) + exponent + shift;
  int64_t result = 0;
  for (int64_t at = 0; at < kept; ++at) {
    if (__builtin_mul_overflow(result, 10, &result) || __builtin_add_overflow(result, digit(at), &result))
      return std::nullopt;
  }
  if (kept >= 0 && digit(kept) >= 5 && __builtin_add_overflow(result, 1, &result)) return std::nullopt;
  return negative ? -result : result;
}

std::optional<double> JsonDouble(const JsonValue& value) {
  double number = 0;
  const bool numeric = value.type == JsonValue::kNumber || value.type == JsonValue::kString;
  return numeric && absl::SimpleAtod(value.raw, &number) ? std::optional(number) : std::nullopt;
}

}  // namespace fleetprof::trace
