// Turns structs into bytes and back. A struct takes part through one function that lists its fields for both ways.
//
//   template <typename Codec> void Fields(Codec& codec, Point& point) { codec(point.x, point.y); }
#ifndef FLEETPROF_TRACE_INDEX_CODEC_H_
#define FLEETPROF_TRACE_INDEX_CODEC_H_

#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace fleetprof::trace::lod {

// With `kReads` it fills the values from its bytes, and otherwise it leaves them alone and collects bytes.
template <bool kReads>
class Codec {
 public:
  explicit Codec(std::string_view input = {}) : input_(input) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (Pass(values), ...);
  }

  // For an enum of one byte, whose values run from 0 to `last`.
  template <typename T>
  void Choice(T& value, T last) {
    static_assert(sizeof(T) == 1);
    auto number = static_cast<uint8_t>(value);
    Pass(number);
    ok_ = ok_ && number <= static_cast<uint8_t>(last);
    if (kReads && ok_) value = static_cast<T>(number);
  }

  // False if the bytes ran out, or stood for no value.
  bool ok() const { return ok_; }
  std::string& output() { return output_; }

 private:
  void Copy(void* data, size_t size) {
    if (size == 0) return;
    if (!kReads) {
      output_.append(static_cast<const char*>(data), size);
    } else if (size <= input_.size()) {
      std::memcpy(data, input_.data(), size);
      input_.remove_prefix(size);
    } else {
      ok_ = false;
    }
  }

  template <typename Items>
  void PassList(Items& items) {
    uint64_t count = items.size();
    Pass(count);
    if (kReads) ok_ = ok_ && count <= input_.size();
    if constexpr (std::is_arithmetic_v<typename Items::value_type>) {
      if (kReads) items.resize(ok_ ? count : 0);
      Copy(items.data(), items.size() * sizeof items[0]);
    } else {
      // Room comes with the data: an item may take a hundred times the memory of the byte that vouches for it.
      for (uint64_t at = 0; at < count && ok_; ++at) Pass(kReads ? items.emplace_back() : items[at]);
    }
  }

  template <typename T>
  void Pass(T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      Copy(&value, sizeof value);
    } else {
      Fields(*this, value);
    }
  }
  void Pass(bool& flag) { Choice(flag, true); }
  void Pass(std::string& text) { PassList(text); }
  template <typename T>
  void Pass(std::vector<T>& items) {
    PassList(items);
  }
  template <typename T>
  void Pass(std::optional<T>& value) {
    uint8_t present = value.has_value();
    Pass(present);
    if (present != 0) Pass(kReads ? value.emplace() : *value);
  }
  void Pass(std::pair<std::string, std::string>& pair) { (*this)(pair.first, pair.second); }
  void Pass(std::map<std::string, std::string>& map) {
    std::vector<std::pair<std::string, std::string>> pairs(map.begin(), map.end());
    Pass(pairs);
    if (kReads) map = {pairs.begin(), pairs.end()};
  }

  std::string_view input_;
  std::string output_;
  bool ok_ = true;
};

}  // namespace fleetprof::trace::lod

#endif  // FLEETPROF_TRACE_INDEX_CODEC_H_
