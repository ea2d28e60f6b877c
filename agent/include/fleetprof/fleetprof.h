/* Annotates a program for fleetprof, and controls the agent from inside it. C11 and C++17. Link with -lfleetprof.
 *
 *   void Serve(const Request& request) {
 *     FLEETPROF_SCOPE("serve", {"id", request.id}, {"route", request.route});
 *     ...
 *   }
 *
 *   fleetprof_range range = fleetprof_begin("serve");      // the same in C
 *   ...
 *   fleetprof_end(range);
 *
 * Any thread may call anything here, but a signal handler may not. Annotations never block and never fail: while
 * nothing records they do nothing, and an event for which there is no room is counted as dropped. All text is copied
 * before the call returns. A name keeps its first 4096 bytes, a key 128, a string value 1024, and an event its first
 * 16 arguments; events that were cut are counted.
 */
#ifndef FLEETPROF_FLEETPROF_H_
#define FLEETPROF_FLEETPROF_H_

/* NOLINTBEGIN(modernize-*,performance-enum-size): this part is C. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define FLEETPROF_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Arguments ---- */

enum { FLEETPROF_INT = 0, FLEETPROF_UINT = 1, FLEETPROF_DOUBLE = 2, FLEETPROF_STRING = 3 };

typedef struct fleetprof_arg {
  const char* key; /* An argument with a null key is left out. */
  uint32_t type;
  uint32_t size; /* Of a string, which need not end in NUL. */
  union {
    int64_t i;
    uint64_t u;
    double d;
    const char* s;
  } value;
} fleetprof_arg;

static inline fleetprof_arg fleetprof_int(const char* key, int64_t value) {
  fleetprof_arg arg = {key, FLEETPROF_INT, 0, {value}};
  return arg;
}

static inline fleetprof_arg fleetprof_uint(const char* key, uint64_t value) {
  fleetprof_arg arg = {key, FLEETPROF_UINT, 0, {0}};
  arg.value.u = value;
  return arg;
}

static inline fleetprof_arg fleetprof_double(const char* key, double value) {
  fleetprof_arg arg = {key, FLEETPROF_DOUBLE, 0, {0}};
  arg.value.d = value;
  return arg;
}

static inline fleetprof_arg fleetprof_string_n(const char* key, const char* value, size_t size) {
  fleetprof_arg arg = {key, FLEETPROF_STRING, UINT32_MAX, {0}};
  if (size < UINT32_MAX) arg.size = size & UINT32_MAX;
  arg.value.s = value;
  return arg;
}

static inline fleetprof_arg fleetprof_string(const char* key, const char* value) {
  return fleetprof_string_n(key, value, value ? strlen(value) : 0);
}

/* ---- Events ---- */

/* An open range. End it once, on any thread, however late. One that is all zeros may be ended too. */
typedef struct fleetprof_range {
  void* opaque_record;
  uint64_t opaque_token;
} fleetprof_range;

enum {
  FLEETPROF_KIND_SCOPE = 0,    /* A range that nests among its thread's other scopes. */
  FLEETPROF_KIND_ASYNC = 1,    /* A range that may overlap others, such as a request in an event loop. */
  FLEETPROF_KIND_STEP = 2,     /* A scope that is one step. Its first argument is its number, an int. */
  FLEETPROF_KIND_INSTANT = 3,  /* A moment. */
  FLEETPROF_KIND_COUNTER = 4,  /* A sample of a counter. Its first argument is the value, a double. */
  FLEETPROF_KIND_FLOW_OUT = 5, /* The tail of an arrow between threads. Its first argument is the arrow's id, a uint. */
  FLEETPROF_KIND_FLOW_IN = 6,  /* Its head, with the same id. */
  FLEETPROF_KIND_TRIGGER = 7   /* A moment, around which the flight recorder keeps a snapshot. */
};

/* Not zero while annotations are recorded. Read it through fleetprof_recording(). */
extern FLEETPROF_API int fleetprof_recording_flag;

/* Whether annotations are being recorded. Use it to skip computing costly arguments. */
static inline int fleetprof_recording(void) {
  return __builtin_expect(__atomic_load_n(&fleetprof_recording_flag, __ATOMIC_RELAXED), 0) != 0;
}

/* Records any kind of event. The functions below are shorter ways to call it. */
FLEETPROF_API fleetprof_range fleetprof_record(int kind, const char* name, size_t name_size, const fleetprof_arg* args,
                                               size_t arg_count);

/* The same for a scope with no arguments, and a little faster. */
FLEETPROF_API fleetprof_range fleetprof_record_scope(const char* name, size_t name_size);

/* What fleetprof_end calls for a range that was recorded. */
FLEETPROF_API void fleetprof_end_recorded(fleetprof_range range);

static inline fleetprof_range fleetprof_event(int kind, const char* name, const fleetprof_arg* args, size_t arg_count) {
  fleetprof_range none = {0, 0};
  return fleetprof_recording() ? fleetprof_record(kind, name, name ? strlen(name) : 0, args, arg_count) : none;
}

static inline fleetprof_range fleetprof_begin(const char* name) {
  fleetprof_range none = {0, 0};
  return fleetprof_recording() ? fleetprof_record_scope(name, name ? strlen(name) : 0) : none;
}

static inline fleetprof_range fleetprof_begin_args(const char* name, const fleetprof_arg* args, size_t arg_count) {
  return fleetprof_event(FLEETPROF_KIND_SCOPE, name, args, arg_count);
}

static inline fleetprof_range fleetprof_begin_async(const char* name, const fleetprof_arg* args, size_t arg_count) {
  return fleetprof_event(FLEETPROF_KIND_ASYNC, name, args, arg_count);
}

static inline fleetprof_range fleetprof_begin_step(const char* name, int64_t number) {
  fleetprof_arg arg = fleetprof_int("", number);
  return fleetprof_event(FLEETPROF_KIND_STEP, name, &arg, 1);
}

static inline void fleetprof_end(fleetprof_range range) {
  if (__builtin_expect(range.opaque_record != 0, 0)) fleetprof_end_recorded(range);
}

static inline void fleetprof_instant(const char* name, const fleetprof_arg* args, size_t arg_count) {
  fleetprof_event(FLEETPROF_KIND_INSTANT, name, args, arg_count);
}

static inline void fleetprof_counter(const char* name, double value) {
  fleetprof_arg arg = fleetprof_double("", value);
  fleetprof_event(FLEETPROF_KIND_COUNTER, name, &arg, 1);
}

/* Call fleetprof_flow_out where work is handed off, and fleetprof_flow_in with the same id where it is taken up. */
static inline void fleetprof_flow_out(const char* name, uint64_t id) {
  fleetprof_arg arg = fleetprof_uint("", id);
  fleetprof_event(FLEETPROF_KIND_FLOW_OUT, name, &arg, 1);
}

static inline void fleetprof_flow_in(const char* name, uint64_t id) {
  fleetprof_arg arg = fleetprof_uint("", id);
  fleetprof_event(FLEETPROF_KIND_FLOW_IN, name, &arg, 1);
}

/* Has the flight recorder keep the time around now, as when one of its rules is met. It returns at once. */
static inline void fleetprof_trigger(const char* reason) {
  fleetprof_record(FLEETPROF_KIND_TRIGGER, reason, reason ? strlen(reason) : 0, 0, 0);
}

/* ---- The process ---- */

/* Labels the process in its status and in its traces. A null value removes the label. */
FLEETPROF_API void fleetprof_set_label(const char* key, const char* value);

/* Whether a session is running, whoever started it. It reads one word, loads nothing and cannot fail. Recording to
 * FLEETPROF_OUTPUT counts only while it holds a device's tracer. */
FLEETPROF_API int fleetprof_session_active(void);

FLEETPROF_API const char* fleetprof_version(void);

/* ---- Sessions from inside the program ----
 *
 *   if (fleetprof_start(NULL) != FLEETPROF_OK) puts(fleetprof_last_error());
 *   ...
 *   fleetprof_stop();
 *   fleetprof_save("logs");
 *
 * These calls block. A remote client's session and the program's own exclude each other. */

enum {
  FLEETPROF_OK = 0,
  FLEETPROF_BUSY = 1,       /* A session is running, or its trace is not yet saved. */
  FLEETPROF_INVALID = 2,    /* A bad option. */
  FLEETPROF_NO_SESSION = 3, /* The program has no session to stop or save. */
  FLEETPROF_FAILED = 4      /* Anything else, such as a full disk or a missing library. */
};

/* Zero means the default in every field but the first:  fleetprof_options options = FLEETPROF_OPTIONS_INIT; */
typedef struct fleetprof_options {
  size_t struct_size;
  const char* sources;    /* Names parted by commas. */
  uint64_t buffer_bytes;  /* The memory budget. */
  const char* step_scope; /* Makes each scope of this name a step. */
  int32_t record_shapes;  /* Records the shapes and types of operators' inputs. */
  int32_t force;          /* Discards an earlier trace that nobody has saved. */
  int64_t light;          /* Records the work on devices, but not the calls that launch it. */
} fleetprof_options;

#define FLEETPROF_OPTIONS_INIT {sizeof(fleetprof_options), 0, 0, 0, 0, 0, 0}

/* Starts a session, which has no time limit. `options` may be null. */
FLEETPROF_API int fleetprof_start(const fleetprof_options* options);

/* Stops the program's session, and keeps its trace. */
FLEETPROF_API int fleetprof_stop(void);

/* Stops the program's session if need be, writes its trace as a new run under `logdir`, and frees it. After a failure
 * the trace is still there, and can be saved elsewhere. */
FLEETPROF_API int fleetprof_save(const char* logdir);

/* Why this thread's last start, stop or save failed, or "". Valid until its next such call. */
FLEETPROF_API const char* fleetprof_last_error(void);

/* The run folder that this thread's last successful save wrote, or "". Valid until its next save. */
FLEETPROF_API const char* fleetprof_last_saved(void);

#ifdef __cplusplus
} /* extern "C" */
/* NOLINTEND(modernize-*,performance-enum-size) */

#include <initializer_list>
#include <string_view>
#include <type_traits>

namespace fleetprof {

// A key and a number or a string. It refers to the string, and does not copy it.
struct Arg : fleetprof_arg {
  Arg() : fleetprof_arg() {}
  template <typename T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Arg(const char* name, T number) : fleetprof_arg(FromNumber(name, number)) {}
  Arg(const char* name, const char* text) : fleetprof_arg(fleetprof_string(name, text)) {}
  Arg(const char* name, std::string_view text) : fleetprof_arg(fleetprof_string_n(name, text.data(), text.size())) {}

 private:
  template <typename T>
  static fleetprof_arg FromNumber(const char* name, T number) {
    if constexpr (std::is_floating_point_v<T>) {
      return fleetprof_double(name, static_cast<double>(number));
    } else if constexpr (std::is_signed_v<T> || std::is_same_v<T, bool>) {
      return fleetprof_int(name, number);
    } else {
      return fleetprof_uint(name, number);
    }
  }
};

using Args = std::initializer_list<Arg>;

namespace internal {

inline fleetprof_range Record(int kind, std::string_view name, Args args = {}) {
  if (!fleetprof_recording()) return {};
  return fleetprof_record(kind, name.data(), name.size(), args.begin(), args.size());
}

inline fleetprof_range BeginScope(std::string_view name) { return fleetprof_record_scope(name.data(), name.size()); }

// Braced pairs cannot initialise a parameter pack, so there is a parameter for each. Use Scope for more than eight.
inline fleetprof_range BeginScope(std::string_view name, const Arg& a, const Arg& b = {}, const Arg& c = {},
                                  const Arg& d = {}, const Arg& e = {}, const Arg& f = {}, const Arg& g = {},
                                  const Arg& h = {}) {
  if (b.key == nullptr) return Record(FLEETPROF_KIND_SCOPE, name, {a});
  if (c.key == nullptr) return Record(FLEETPROF_KIND_SCOPE, name, {a, b});
  return Record(FLEETPROF_KIND_SCOPE, name, {a, b, c, d, e, f, g, h});
}

}  // namespace internal

// Records a range from its construction to its destruction, or to End(). It may be moved, also to another thread.
class [[nodiscard]] Scope {
 public:
  Scope() = default;
  explicit Scope(std::string_view name, Args args = {}) : range_(internal::Record(FLEETPROF_KIND_SCOPE, name, args)) {}
  explicit Scope(fleetprof_range range) : range_(range) {}
  Scope(Scope&& other) noexcept : range_(other.range_) { other.range_ = {}; }
  Scope& operator=(Scope&& other) noexcept {
    if (this != &other) {
      End();
      range_ = other.range_;
      other.range_ = {};
    }
    return *this;
  }
  ~Scope() { fleetprof_end(range_); }

  // A range that need not nest in the scopes around it.
  static Scope Async(std::string_view name, Args args = {}) {
    return Scope(internal::Record(FLEETPROF_KIND_ASYNC, name, args));
  }

  static Scope Step(std::string_view name, int64_t number) {
    return Scope(internal::Record(FLEETPROF_KIND_STEP, name, {{"", number}}));
  }

  void End() {
    fleetprof_end(range_);
    range_ = {};
  }

 private:
  fleetprof_range range_{};
};

inline void Instant(std::string_view name, Args args = {}) { internal::Record(FLEETPROF_KIND_INSTANT, name, args); }

inline void Trigger(std::string_view reason, Args args = {}) {
  fleetprof_record(FLEETPROF_KIND_TRIGGER, reason.data(), reason.size(), args.begin(), args.size());
}

inline void Counter(std::string_view name, double value) {
  internal::Record(FLEETPROF_KIND_COUNTER, name, {{"", value}});
}

inline void FlowOut(std::string_view name, uint64_t id) { internal::Record(FLEETPROF_KIND_FLOW_OUT, name, {{"", id}}); }

inline void FlowIn(std::string_view name, uint64_t id) { internal::Record(FLEETPROF_KIND_FLOW_IN, name, {{"", id}}); }

}  // namespace fleetprof

#define FLEETPROF_INTERNAL_JOIN2(a, b) a##b
#define FLEETPROF_INTERNAL_JOIN(a, b) FLEETPROF_INTERNAL_JOIN2(a, b)
#define FLEETPROF_INTERNAL_GUARD(range)                              \
  const ::fleetprof::Scope FLEETPROF_INTERNAL_JOIN(fleetprof_scope_, \
                                                   __COUNTER__)(fleetprof_recording() ? (range) : fleetprof_range{})

// Records the rest of the enclosing block. The name and the arguments are evaluated only while recording.
//
//   FLEETPROF_SCOPE("decode");
//   FLEETPROF_SCOPE("decode", {"batch", batch.size()}, {"model", model_name});
#define FLEETPROF_SCOPE(...) FLEETPROF_INTERNAL_GUARD(::fleetprof::internal::BeginScope(__VA_ARGS__))

// Records the rest of the enclosing block as one step.
#define FLEETPROF_STEP(name, number) \
  FLEETPROF_INTERNAL_GUARD(          \
      ::fleetprof::internal::Record(FLEETPROF_KIND_STEP, name, {{"", static_cast<int64_t>(number)}}))

#endif /* __cplusplus */

#endif /* FLEETPROF_FLEETPROF_H_ */
