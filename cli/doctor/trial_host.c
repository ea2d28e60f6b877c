// The program that `fleetprof doctor` tries the agent in. It waits for the end of its input.
//
// No tool of the machine's would do: it may be missing, linked statically, or BusyBox, which the agent leaves alone.
#include <stdio.h>

int main(void) {
  while (getchar() != EOF) {
  }
  return 0;
}
