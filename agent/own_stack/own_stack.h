// Starts threads on stacks that glibc does not keep for reuse.
//
//   if (!StartOnOwnStack(Main, argument)) ...
//
// When pthread_create reuses a stack, it frees the last owner's thread-local storage and only then forgets it. After a
// fork between those two, the child's next pthread_create frees it again. Our threads start in every forked child, and
// while any host may fork, so they must be on neither side of that.
#ifndef FLEETPROF_AGENT_OWN_STACK_OWN_STACK_H_
#define FLEETPROF_AGENT_OWN_STACK_OWN_STACK_H_

namespace fleetprof::agent {

// The thread needs no joining, and may end by pthread_exit. Its stack is unmapped by a later call. Thread-safe.
bool StartOnOwnStack(void* (*body)(void*), void* argument);

// Each library that starts threads calls this in a forked child, before it starts any.
void ForgetStacksAfterFork();

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_OWN_STACK_OWN_STACK_H_
