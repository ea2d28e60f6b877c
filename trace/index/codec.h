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

template <typename T>
concept Plain = std::is_arithmetic_v<T> || std::is_enum_v<T>;

// With `kReads` it fills the values from its bytes, and otherwise it leaves them alone and collects bytes.
template <bool kReads>
class Codec {
 public:
  explicit Codec(std::string_view input = {}) : input_(input) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (Pass(values), ...);
  }

  // False if the bytes ran out.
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
    if (kReads) items.resize(ok_ ? count : 0);
    if constexpr (Plain<typename Items::value_type>) {
      Copy(items.data(), items.size() * sizeof items[0]);
    } else {
      for (auto& item : items) Pass(item);
    }
  }

  template <typename T>
  void Pass(T& value) {
    if constexpr (Plain<T>) {
      Copy(&value, sizeof value);
    } else {
      Fields(*this, value);
    }
  }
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
