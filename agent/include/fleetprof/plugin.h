/* Adds a kind of device to fleetprof, with no change to the agent. C11 and C++17. There is nothing to link.
 *
 * A plug-in is a shared library that exports fleetprof_open_plugin. A process names it in FLEETPROF_PLUGINS, and
 * libacme.so is then the source "plugin:acme". The agent loads it for the first capture, and never unloads it.
 *
 *   start                                            a capture begins
 *     host->emit(...)                                  for each record, if the vendor reports them one by one; or
 *     host->lend(...), host->take_back(...)            for each buffer, if its tracer fills buffers
 *   flush                                            a capture ends. Others may go on
 *     decode(buffer), which calls host->emit(...)      for each buffer that has come back
 *   stop                                             the last capture has ended
 *
 * The agent calls a plug-in on one thread of its own at a time, and never in a child that was forked after it was
 * loaded. A plug-in runs in other people's servers: it must not print, exit, install signal handlers or throw.
 *
 * Within a version, fields are only ever added at the ends of fleetprof_plugin_host and fleetprof_plugin, behind their
 * struct_size. An agent goes on loading plug-ins of earlier versions.
 */
#ifndef FLEETPROF_PLUGIN_H_
#define FLEETPROF_PLUGIN_H_

/* NOLINTBEGIN(modernize-*,performance-enum-size): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FLEETPROF_PLUGIN_VERSION 1

/* ---- Records ---- */

enum {
  FLEETPROF_RECORD_KERNEL = 1,
  FLEETPROF_RECORD_COPY = 2,
  FLEETPROF_RECORD_FILL = 3,
  FLEETPROF_RECORD_BARRIER = 4,
  FLEETPROF_RECORD_CALL = 5,      /* On the host: a thread's call to the runtime. */
  FLEETPROF_RECORD_COLLECTIVE = 6 /* A kernel that communicates with other devices. */
};

enum {
  FLEETPROF_COPY_OTHER = 0,
  FLEETPROF_COPY_HOST_TO_DEVICE = 1,
  FLEETPROF_COPY_DEVICE_TO_HOST = 2,
  FLEETPROF_COPY_DEVICE_TO_DEVICE = 3,
  FLEETPROF_COPY_PEER_TO_PEER = 4
};

enum { FLEETPROF_MAX_DEVICES = 1024 };

/* Leave at 0 what does not apply. One with a bad kind, device, time or name is rejected, and counted. */
typedef struct fleetprof_device_record {
  uint32_t kind;
  uint32_t direction; /* Of a copy. */
  const char* name;   /* Of a kernel or a call. It may be null or mangled, and is copied. */
  uint64_t start;     /* On the clock of `now`. For work on a device whose clock is tied, on that device's. */
  uint64_t end;
  uint64_t correlation; /* Shared by a call and the work that it launched. Its low 32 bits must tell calls apart. */
  uint64_t device;      /* Below FLEETPROF_MAX_DEVICES. */
  uint64_t queue;       /* The stream or queue, or for a call its thread's gettid(). */
  uint64_t bytes;       /* Of a copy or a fill. */
  uint32_t grid[3];
  uint32_t block[3];
} fleetprof_device_record;

typedef struct fleetprof_device_info {
  const char* vendor;
  const char* name;
  uint64_t cores;
  uint64_t clock_khz;
  uint64_t memory_bytes;
} fleetprof_device_info;

/* ---- What the agent offers ---- */

enum {
  FLEETPROF_LOSS_DROPPED = 0, /* There was no room or no way to record them. */
  FLEETPROF_LOSS_REJECTED = 1 /* They made no sense. */
};

/* It lives as long as the process. Each function takes it as its first argument, and may be called on any thread at any
 * time. Between a stop and the next start, what they are given is ignored. */
typedef struct fleetprof_plugin_host fleetprof_plugin_host;
struct fleetprof_plugin_host {
  uint32_t version;
  uint32_t struct_size;

  /* Appends a record to the capture's buffers. Inside `decode`, a name that points to no memory is caught. */
  void (*emit)(const fleetprof_plugin_host* host, const fleetprof_device_record* record);

  /* Lends 2 MiB of zeros, aligned to a page, and sets `size`. Null if all eight are out or waiting, which is reported
   * as a loss of unknown size. These two take no lock and allocate nothing. */
  void* (*lend)(const fleetprof_plugin_host* host, size_t* size);

  /* Queues a buffer, with `used` bytes in it, for `decode`. One that is not on loan is ignored. */
  void (*take_back)(const fleetprof_plugin_host* host, void* buffer, size_t used);

  void (*count_loss)(const fleetprof_plugin_host* host, int loss, uint64_t records);

  /* Adds a sentence to the report. `work_is_missing` says that there are losses that nobody could count. */
  void (*note)(const fleetprof_plugin_host* host, const char* sentence, int work_is_missing);

  /* Holds until stop. The texts are copied. */
  void (*describe)(const fleetprof_plugin_host* host, uint64_t device, const fleetprof_device_info* info);

  /* For a device that counts nanoseconds on a clock of its own, when `now` does so too: the device's clock showed
   * `device_ns` at `ns`, or a little later. Call it often. The agent keeps the tightest readings and follows drift. */
  void (*tie_clock)(const fleetprof_plugin_host* host, uint64_t device, uint64_t device_ns, uint64_t ns);

  /* A variable as it was when the process started, or null. getenv is not safe on the agent's threads. */
  const char* (*variable)(const fleetprof_plugin_host* host, const char* name);

  /* A handle for dlsym: of the loaded library that exports `symbol`, or else of `file`, which is loaded if it is not
   * null. Null on failure. Only for `start`. */
  void* (*open_library)(const fleetprof_plugin_host* host, const char* symbol, const char* file);
};

/* ---- What a plug-in offers ---- */

enum {
  FLEETPROF_PLUGIN_OK = 0,
  FLEETPROF_PLUGIN_ABSENT = 1, /* From start: the process does not use the device yet. It is asked again in 25 ms. */
  FLEETPROF_PLUGIN_FAILED = 2  /* It is left alone until the next capture. */
};

/* Set `message` to the cause of any result but OK. The user sees it. */
typedef struct fleetprof_plugin_call {
  char message[512];
  int32_t record_calls; /* For start: whether the host's calls are wanted, and not only the work on the devices. */
  uint64_t unfinished;  /* From flush: work that was launched before it and has not ended, if that is known. */
} fleetprof_plugin_call;

typedef struct fleetprof_plugin {
  uint32_t version;        /* FLEETPROF_PLUGIN_VERSION */
  uint32_t struct_size;    /* sizeof(fleetprof_plugin) */
  const char* description; /* For the report, such as "Acme Trace 2.1". */

  /* Begins tracing, or undoes what it has done. It is called again, with no stop between, if record_calls turns on. */
  int (*start)(fleetprof_plugin_call* call);

  /* Hands over every record and buffer that can be had within a second or so. Tracing goes on. */
  int (*flush)(fleetprof_plugin_call* call);

  /* Follows every start that succeeded. It must leave the process as fast as it was. */
  void (*stop)(void);

  /* Optional. The clock that records are on, in any unit. The default is CLOCK_MONOTONIC in nanoseconds. */
  uint64_t (*now)(void);

  /* For those that borrow buffers. Emits a buffer's records, and returns FAILED if it cannot reach its end. It is
   * called after flush and before stop, or sooner if buffers run short. */
  int (*decode)(void* buffer, size_t used);
} fleetprof_plugin;

/* Called once. It should do no more than keep `host`. The result must live as long as the process. */
__attribute__((visibility("default"))) const fleetprof_plugin* fleetprof_open_plugin(const fleetprof_plugin_host* host);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size) */

#endif /* FLEETPROF_PLUGIN_H_ */
