/* A service's inner loop on an OpenCL device: it uploads a frame, blurs it, finds its edges and downloads them, until
 * it is stopped. Only its steps and scopes are annotated. The kernels and transfers need no change to be traced.
 *
 *   fleetprof run --listen 9012 -- image_pipeline [BLUR_PASSES [BLUR_RADIUS]] &
 *   fleetprof capture 127.0.0.1:9012 --duration 1s --logdir logs
 */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "fleetprof/fleetprof.h"

enum { kSide = 384, kPixels = kSide * kSide };

static const char* source =
    "float at(global const float* image, int dx, int dy) {\n"
    "  const int side = get_global_size(0);\n"
    "  const int x = clamp((int)get_global_id(0) + dx, 0, side - 1), y = clamp((int)get_global_id(1) + dy, 0, side - "
    "1);\n"
    "  return image[y * side + x];\n"
    "}\n"
    "size_t here(void) { return get_global_id(1) * get_global_size(0) + get_global_id(0); }\n"
    "kernel void blur(global const float* from, global float* to) {\n"
    "  float sum = 0;\n"
    "  for (int dy = -R; dy <= R; ++dy) for (int dx = -R; dx <= R; ++dx) sum += at(from, dx, dy);\n"
    "  to[here()] = sum / ((2 * R + 1) * (2 * R + 1));\n"
    "}\n"
    "kernel void find_edges(global const float* from, global float* to) {\n"
    "  to[here()] = fabs(at(from, 1, 0) - at(from, -1, 0)) + fabs(at(from, 0, 1) - at(from, 0, -1));\n"
    "}\n";

typedef struct {
  cl_command_queue transfers;
  cl_command_queue compute;
  cl_kernel blur;
  cl_kernel find_edges;
  cl_mem images[2];
} Pipeline;

static float frame[kPixels];
static float edges[kPixels];

static void Check(cl_int error, const char* doing) {
  if (error == CL_SUCCESS) return;
  fprintf(stderr, "image_pipeline: OpenCL error %d while %s\n", error, doing);
  exit(1);
}

static Pipeline Open(long radius) {
  char options[32];
  snprintf(options, sizeof options, "-DR=%ld", radius);
  cl_platform_id platform = NULL;
  cl_device_id device = NULL;
  cl_int error = CL_SUCCESS;
  Check(clGetPlatformIDs(1, &platform, NULL), "looking for a driver");
  Check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "looking for a device");
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
  Check(error, "making a context");
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  Check(clBuildProgram(program, 1, &device, options, NULL, NULL), "compiling the kernels");
  return (Pipeline){clCreateCommandQueueWithProperties(context, device, NULL, NULL),
                    clCreateCommandQueueWithProperties(context, device, NULL, NULL),
                    clCreateKernel(program, "blur", NULL),
                    clCreateKernel(program, "find_edges", NULL),
                    {clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof frame, NULL, NULL),
                     clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof frame, NULL, NULL)}};
}

/* Each pass reads the image that the one before has written. */
static void Launch(const Pipeline* pipeline, cl_kernel kernel, long pass) {
  const size_t items[] = {kSide, kSide};
  const size_t group[] = {32, 4};
  clSetKernelArg(kernel, 0, sizeof(cl_mem), (const void*)&pipeline->images[pass % 2]);
  clSetKernelArg(kernel, 1, sizeof(cl_mem), (const void*)&pipeline->images[1 - pass % 2]);
  Check(clEnqueueNDRangeKernel(pipeline->compute, kernel, 2, NULL, items, group, 0, NULL, NULL), "launching");
}

static void Process(const Pipeline* pipeline, long number, long passes) {
  fleetprof_range range = fleetprof_begin("receive_frame");
  for (long pixel = 0; pixel < kPixels; ++pixel) frame[pixel] = (float)((pixel + number) / 24 % 2);
  Check(clEnqueueWriteBuffer(pipeline->transfers, pipeline->images[0], CL_TRUE, 0, sizeof frame, frame, 0, NULL, NULL),
        "uploading");
  fleetprof_end(range);

  range = fleetprof_begin("filter");
  for (long pass = 0; pass < passes; ++pass) Launch(pipeline, pipeline->blur, pass);
  Launch(pipeline, pipeline->find_edges, passes);
  Check(clFinish(pipeline->compute), "filtering");
  fleetprof_end(range);

  range = fleetprof_begin("send_edges");
  cl_mem result = pipeline->images[1 - passes % 2];
  Check(clEnqueueReadBuffer(pipeline->transfers, result, CL_TRUE, 0, sizeof edges, edges, 0, NULL, NULL),
        "downloading");
  fleetprof_end(range);
}

int main(int argc, char** argv) {
  const long passes = argc > 1 ? strtol(argv[1], NULL, 10) : 2;
  const long radius = argc > 2 ? strtol(argv[2], NULL, 10) : 2;
  if (argc > 3 || passes < 1 || radius < 1) {
    fputs("usage: image_pipeline [BLUR_PASSES [BLUR_RADIUS]]\n", stderr);
    return 2;
  }
  const Pipeline pipeline = Open(radius);
  Process(&pipeline, 0, passes); /* The driver compiles each kernel at its first launch. */
  puts("ready");
  fflush(stdout);
  for (long number = 1;; ++number) {
    const fleetprof_range step = fleetprof_begin_step("frame", number);
    Process(&pipeline, number, passes);
    fleetprof_end(step);
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
  }
}
