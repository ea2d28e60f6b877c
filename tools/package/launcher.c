// The `fleetprof` that the wheel puts on PATH. It becomes the real command, which is inside the Python package.
//
// A script would not do, because `fleetprof run` hands its process on to the user's program: Python changes the
// handling of SIGPIPE and the locale's variables, and a shell drops variables whose names it dislikes.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): for GLOB_BRACE.
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tools/package/version.h"

// Where installers put packages, from where they put commands: in a prefix or a virtual environment, with --home, with
// --target, and in an unpacked wheel. The version tells our package from that of another Python in the same prefix.
static const char places[] =
    "/{../{lib,lib64}/python*/{site,dist}-packages,../lib/python,..,../..}/fleetprof-" FLEETPROF_VERSION ".dist-info";

int main(int argc, char** argv) {
  (void)argc;
  char folder[PATH_MAX] = "";
  if (readlink("/proc/self/exe", folder, sizeof folder - 1) <= 0) {
    fprintf(stderr, "fleetprof: cannot read /proc/self/exe: %s. Mount /proc.\n", strerror(errno));
    return 1;
  }
  *strrchr(folder, '/') = '\0';

  char pattern[(2 * sizeof folder) + sizeof places];
  char* end = pattern;
  for (const char* at = folder; *at != '\0'; ++at) {
    if (strchr("\\*?[]{},", *at) != NULL) *end++ = '\\';
    *end++ = *at;
  }
  memcpy(end, places, sizeof places);
  glob_t found;
  if (glob(pattern, GLOB_BRACE, NULL, &found) != 0) {
    fprintf(stderr,
            "fleetprof: found no Python package fleetprof " FLEETPROF_VERSION
            " that belongs to %s. Install the wheel again. To have the command elsewhere, link to it; a copy does not "
            "work.\n",
            folder);
    return 1;
  }

  char command[sizeof pattern];
  *strrchr(found.gl_pathv[0], '/') = '\0';
  snprintf(command, sizeof command, "%s/fleetprof/bin/fleetprof", found.gl_pathv[0]);
  globfree(&found);
  execv(command, argv);
  fprintf(stderr, "fleetprof: cannot run %s: %s. Install the wheel again.\n", command, strerror(errno));
  return 1;
}
