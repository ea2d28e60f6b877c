#include "trace/model/json_text.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "absl/strings/str_cat.h"

namespace fleetprof::trace {

void AppendJsonString(std::string& out, std::string_view text) {
  out += '"';
  size_t written = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool is_c1 = byte == 0xC2 && i + 1 < text.size() && static_cast<unsigned char>(text[i + 1]) < 0xA0;
    if (byte >= 0x20 && byte != '"' && byte != '\\' && byte != 0x7F && !is_c1) continue;
    out.append(text, written, i - written);
    if (byte == '"' || byte == '\\') {
      out.append({'\\', text[i]});
    } else {
      absl::StrAppend(&out, "\\u", absl::Hex(is_c1 ? static_cast<unsigned char>(text[++i]) : byte, absl::kZeroPad4));
    }
    written = i + 1;
  }
  out.append(text, written) += '"';
}

void AppendJsonDouble(std::string& out, double value) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"";
    return;
  }
  std::array<char, 32> digits{};
  const std::string_view text(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  out += text;
  // So that it is read back as a double.
  if (text.find_first_of(".e") == std::string_view::npos) out += ".0";
}

void AppendJsonMembers(std::string& out, const Symbols& symbols, std::span<const Arg> args) {
  for (const Arg& arg : args) {
    if (&arg != args.data()) out += ',';
    AppendJsonString(out, symbols.text(arg.key));
    out += ':';
    switch (arg.type) {
      case Arg::kInt:
        absl::StrAppend(&out, static_cast<int64_t>(arg.bits));
        break;
      case Arg::kUint:
        absl::StrAppend(&out, arg.bits);
        break;
      case Arg::kDouble:
        AppendJsonDouble(out, std::bit_cast<double>(arg.bits));
        break;
      case Arg::kString:
        AppendJsonString(out, symbols.text(static_cast<StringId>(arg.bits)));
        break;
      case Arg::kJson:
        out += symbols.text(static_cast<StringId>(arg.bits));
        break;
    }
  }
}

}  // namespace fleetprof::trace
