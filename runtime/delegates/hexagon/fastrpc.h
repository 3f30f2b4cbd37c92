#pragma once

#include <stddef.h>
#include <stdint.h>

// The part of Qualcomm's FastRPC interface that Pare uses. The DSP compiles this too.
namespace pare::fastrpc {

struct Buffer {
  void* data;
  size_t size;
};

union Argument {
  Buffer buffer;
  uint64_t handle;
};

// What a call's "scalars" word holds. The arguments come in this order.
struct Signature {
  uint32_t method;
  uint32_t inputs = 0;
  uint32_t outputs = 0;
  uint32_t input_handles = 0;
  uint32_t output_handles = 0;

  static constexpr Signature of(uint32_t scalars) {
    return {(scalars >> 24) & 0x1F, (scalars >> 16) & 0xFF, (scalars >> 8) & 0xFF,
            (scalars >> 4) & 0xF, scalars & 0xF};
  }
  constexpr uint32_t scalars() const {
    return method << 24 | inputs << 16 | outputs << 8 | input_handles << 4 | output_handles;
  }
};

// Every skel has these two. The inputs of the first are the URI's length and the URI.
inline constexpr Signature kOpen = {.method = 0, .inputs = 2, .output_handles = 1};
inline constexpr Signature kClose = {.method = 1, .input_handles = 1};

// A skel's one exported function.
using SkelEntry = int(uint64_t handle, uint32_t scalars, Argument* arguments);

enum Status : int { kSuccess = 0, kFailed = 1, kBadParameter = 14, kUnsupported = 20 };

inline constexpr uint32_t kComputeDomain = 3;

// For remote_handle_control.
struct CapabilityQuery {
  static constexpr uint32_t kRequest = 2;
  enum Attribute : uint32_t { kUnsignedCode = 1, kWideVectorUnits = 3, kArchitecture = 6 };

  uint32_t domain;
  Attribute attribute;
  // An architecture is in the low byte, as 0x66 for v66.
  uint32_t answer;
};

// For remote_session_control.
struct UnsignedCodeRequest {
  static constexpr uint32_t kRequest = 2;

  uint32_t domain;
  uint32_t enable;
};

// For rpcmem_alloc.
inline constexpr int kSystemHeap = 25;
inline constexpr uint32_t kCached = 1;

// Folders, separated by semicolons, in which skels are looked for. Once the first is set, FastRPC
// ignores the older one, which is all that its old releases read.
inline constexpr const char* kSearchPath = "DSP_LIBRARY_PATH";
inline constexpr const char* kOlderSearchPath = "ADSP_LIBRARY_PATH";

extern "C" {
#pragma GCC visibility push(default)
int remote_handle_control(uint32_t request, void* data, uint32_t size);
int remote_session_control(uint32_t request, void* data, uint32_t size);
int remote_handle64_open(const char* uri, uint64_t* handle);
int remote_handle64_invoke(uint64_t handle, uint32_t scalars, Argument* arguments);
int remote_handle64_close(uint64_t handle);
void* rpcmem_alloc(int heap, uint32_t flags, int size);
void rpcmem_free(void* memory);
#pragma GCC visibility pop
}

}  // namespace pare::fastrpc
