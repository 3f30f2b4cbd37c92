// Stands in for a device's libcdsprpc.so. It has FastRPC's functions and no others, logs what it is
// asked, and leaves the work to the emulator library that MOCK_EMULATOR names.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "runtime/delegates/hexagon/fastrpc.h"

#define FORWARD(name) reinterpret_cast<decltype(&name)>(find(#name))  // NOLINT

namespace pare::fastrpc {
namespace {

void* find(const char* name) {
  static void* const kEmulator = dlopen(std::getenv("MOCK_EMULATOR"), RTLD_NOW | RTLD_LOCAL);
  return dlsym(kEmulator, name);
}

}  // namespace

// MOCK_ARCHITECTURE is the answer in hexadecimal. Without it, this is firmware from before queries.
int remote_handle_control(uint32_t /*request*/, void* data, uint32_t /*size*/) {
  const char* architecture = std::getenv("MOCK_ARCHITECTURE");
  if (!architecture) return kUnsupported;
  auto& query = *static_cast<CapabilityQuery*>(data);
  query.answer =
      query.attribute == query.kArchitecture ? std::strtoul(architecture, nullptr, 16) : 1;
  return kSuccess;
}

int remote_session_control(uint32_t request, void* data, uint32_t /*size*/) {
  const auto* words = static_cast<const uint32_t*>(data);
  std::fprintf(stderr, "mock: session %u %u %u\n", request, words[0], words[1]);
  return kSuccess;
}

int remote_handle64_open(const char* uri, uint64_t* handle) {
  std::fprintf(stderr, "mock: open %s\n", uri);
  return FORWARD(remote_handle64_open)(uri, handle);
}

int remote_handle64_invoke(uint64_t handle, uint32_t scalars, Argument* arguments) {
  std::fprintf(stderr, "mock: invoke %#x\n", scalars);
  return FORWARD(remote_handle64_invoke)(handle, scalars, arguments);
}

int remote_handle64_close(uint64_t handle) {
  std::fprintf(stderr, "mock: close\n");
  return FORWARD(remote_handle64_close)(handle);
}

void* rpcmem_alloc(int heap, uint32_t flags, int size) {
  return FORWARD(rpcmem_alloc)(heap, flags, size);
}

void rpcmem_free(void* memory) { FORWARD(rpcmem_free)(memory); }

}  // namespace pare::fastrpc
