#include "agent/own_stack/own_stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <new>
#include <utility>

namespace fleetprof::agent {
namespace {

// A mapping is | guard page | stack | a page with this |.
struct Stack {
  char* mapping;
  size_t page;
  size_t bytes;  // Of the stack alone.
  void* (*body)(void*);
  void* argument;
  pthread_t thread{};
  Stack* next = nullptr;
};

// Whoever takes the list has its stacks to itself, and so no lock is needed that a fork could leave held.
constinit std::atomic<Stack*> stacks = nullptr;

void Keep(Stack* stack) {
  stack->next = stacks.load();
  while (!stacks.compare_exchange_weak(stack->next, stack)) {
  }
}

void Unmap(const Stack& stack) { munmap(stack.mapping, stack.bytes + 2 * stack.page); }

void UnmapThoseThatEnded() {
  for (Stack* next = stacks.exchange(nullptr); next != nullptr;) {
    Stack* const stack = std::exchange(next, next->next);
    pthread_tryjoin_np(stack->thread, nullptr) == 0 ? Unmap(*stack) : Keep(stack);
  }
}

void* Run(void* given) {
  const Stack& stack = *static_cast<Stack*>(given);
  stack.body(stack.argument);
  // The next start may be far off, so the pages that the body has touched go now.
  const auto unused = static_cast<size_t>(static_cast<char*>(__builtin_frame_address(0)) - stack.mapping);
  if (const size_t pages = unused / stack.page; pages > 4)
    madvise(stack.mapping, (pages - 4) * stack.page, MADV_DONTNEED);
  return nullptr;
}

// Returns null on failure.
Stack* Map(size_t least_bytes, void* (*body)(void*), void* argument) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t bytes = (least_bytes + page - 1) / page * page;
  void* const mapped = mmap(nullptr, bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  char* const mapping = static_cast<char*>(mapped);
  madvise(mapping, bytes + 2 * page, MADV_NOHUGEPAGE);
  if (mprotect(mapping + page, bytes + page, PROT_READ | PROT_WRITE) == 0)
    return new (mapping + page + bytes) Stack{mapping, page, bytes, body, argument};
  munmap(mapping, bytes + 2 * page);
  return nullptr;
}

}  // namespace

bool StartOnOwnStack(void* (*body)(void*), void* argument) {
  UnmapThoseThatEnded();
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes) != 0) return false;
  size_t usual_bytes = 0;
  pthread_attr_getstacksize(&attributes, &usual_bytes);
  Stack* const stack = Map(usual_bytes, body, argument);
  const bool started = stack != nullptr &&
                       pthread_attr_setstack(&attributes, stack->mapping + stack->page, stack->bytes) == 0 &&
                       pthread_create(&stack->thread, &attributes, Run, stack) == 0;
  pthread_attr_destroy(&attributes);
  if (stack != nullptr) started ? Keep(stack) : Unmap(*stack);
  return started;
}

void ForgetStacksAfterFork() { stacks.store(nullptr); }

}  // namespace fleetprof::agent
