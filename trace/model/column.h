// A growing array of plain values, for the columns of a trace.
//
// Unlike std::vector it grows with realloc, which moves a large block by remapping its pages. So growing never holds
// two copies, and room that is not yet used costs no memory.
#ifndef FLEETPROF_TRACE_MODEL_COLUMN_H_
#define FLEETPROF_TRACE_MODEL_COLUMN_H_

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

namespace fleetprof::trace {

template <typename T>
class Column {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Column() = default;
  Column(Column&& other) noexcept { *this = std::move(other); }
  Column& operator=(Column&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~Column() { std::free(data_); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t index) { return data_[index]; }
  const T& operator[](size_t index) const { return data_[index]; }

  // For columns that stop at their last value that is not the default.
  T GetOr(size_t index, T fallback = {}) const { return index < size_ ? data_[index] : fallback; }

  void Add(T value) {
    MakeRoom(size_ + 1);
    data_[size_++] = value;
  }
  void Append(std::span<const T> values) {
    if (values.empty()) return;
    MakeRoom(size_ + values.size());
    std::memcpy(data_ + size_, values.data(), values.size_bytes());
    size_ += values.size();
  }
  void Resize(size_t size, T fill = {}) {
    MakeRoom(size);
    if (size > size_) std::fill(data_ + size_, data_ + size, fill);
    size_ = size;
  }

 private:
  void MakeRoom(size_t size) {
    if (size <= capacity_) return;
    const size_t capacity = std::max({size, capacity_ + capacity_ / 2, size_t{8}});
    void* grown = std::realloc(data_, capacity * sizeof(T));
    if (grown == nullptr) throw std::bad_alloc();
    data_ = static_cast<T*>(grown);
    capacity_ = capacity;
  }

  T* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_MODEL_COLUMN_H_
