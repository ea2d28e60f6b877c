// Sorts what is mostly in order already, as a tracer's records are.
#ifndef FLEETPROF_AGENT_DEVICE_NEARLY_SORTED_H_
#define FLEETPROF_AGENT_DEVICE_NEARLY_SORTED_H_

#include <algorithm>
#include <cstddef>

namespace fleetprof::agent {

// Linear if the elements are on average a few places from their own, and n log n otherwise. Takes no memory.
template <typename T, typename Less>
void SortNearlySorted(T* first, T* last, Less less) {
  ptrdiff_t moves_left = 8 * (last - first);
  for (T* next = first; next != last; ++next) {
    if (next == first || !less(*next, next[-1])) continue;
    const T value = *next;
    T* at = next;
    for (; at != first && less(value, at[-1]); --at) *at = at[-1];
    *at = value;
    moves_left -= next - at;
    if (moves_left < 0) return std::sort(first, last, less);
  }
}

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_DEVICE_NEARLY_SORTED_H_
