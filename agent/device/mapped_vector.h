// A growing array that takes only the pages that it uses, grows without copying, and gives its pages back to the
// system. A std::vector would need three times the memory while it grows, and leave that with malloc.
#ifndef FLEETPROF_AGENT_DEVICE_MAPPED_VECTOR_H_
#define FLEETPROF_AGENT_DEVICE_MAPPED_VECTOR_H_

#include <sys/mman.h>

#include <cstddef>
#include <type_traits>
#include <utility>

namespace fleetprof::agent {

template <typename T>
class MappedVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  MappedVector() = default;
  MappedVector(MappedVector&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)),
        size_(std::exchange(other.size_, 0)),
        bytes_(std::exchange(other.bytes_, 0)) {}
  MappedVector& operator=(MappedVector&&) = delete;
  ~MappedVector() {
    if (data_ != nullptr) munmap(data_, bytes_);
  }

  // False if there is no memory for it.
  [[nodiscard]] bool Append(const T& value) {
    if ((size_ + 1) * sizeof(T) > bytes_ && !Grow()) [[unlikely]] {
      return false;
    }
    data_[size_++] = value;
    return true;
  }

  void Truncate(const T* end) { size_ = static_cast<size_t>(end - data_); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  bool Grow() {
    const size_t bytes = data_ != nullptr ? 2 * bytes_ : size_t{64} << 10;
    void* const memory = data_ != nullptr ? mremap(data_, bytes_, bytes, MREMAP_MAYMOVE)
                                          : mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) return false;
    data_ = static_cast<T*>(memory);
    bytes_ = bytes;
    return true;
  }

  T* data_ = nullptr;
  size_t size_ = 0;
  size_t bytes_ = 0;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_DEVICE_MAPPED_VECTOR_H_
