// Uses each kind of NVTX annotation, and knows nothing of fleetprof.

#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static nvtxEventAttributes_t Named(const char* name) {
  return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                 .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                 .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                 .message.ascii = name};
}

static void* Finish(void* range) {
  nvtxNameOsThreadA((uint32_t)syscall(SYS_gettid), "a name longer than the kernel keeps");
  nvtxMarkA("on the worker");
  nvtxRangeEnd(*(nvtxRangeId_t*)range);
  return NULL;
}

int main(void) {
  nvtxRangePushA("outer");
  const int depth = nvtxRangePushW(L"wide é 漢 😀");
  nvtxRangePop();
  nvtxRangePop();
  printf("%d %d\n", depth, nvtxRangePop());

  // The two stacks cross.
  nvtxDomainHandle_t domain = nvtxDomainCreateA("network");
  nvtxDomainNameCategoryA(domain, 3, "send");
  nvtxEventAttributes_t event = Named(NULL);
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, "registered");
  event.category = 3;
  event.payloadType = NVTX_PAYLOAD_TYPE_INT32;
  event.payload.iValue = -7;
  nvtxDomainRangePushEx(domain, &event);
  nvtxRangePushA("crossing");
  usleep(1000);
  nvtxDomainRangePop(domain);
  usleep(1000);
  nvtxRangePop();

  event = Named("in the default domain");
  event.category = 3;
  nvtxMarkEx(&event);
  nvtxMarkEx(NULL);

  nvtxRangeId_t range = nvtxRangeStartA("across threads");
  pthread_t worker = 0;
  pthread_create(&worker, NULL, Finish, &range);
  pthread_join(worker, NULL);
  nvtxRangeEnd(range);
  nvtxRangeEnd(~(nvtxRangeId_t)0);

  for (int level = 0; level < 300; ++level) nvtxRangePushA("deep");
  for (int level = 0; level < 300; ++level) nvtxRangePop();
  return 0;
}
