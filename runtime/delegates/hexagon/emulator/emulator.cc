// The FastRPC API, served by running the skel under qemu-hexagon: one process for each open handle.
#include "runtime/delegates/hexagon/emulator/emulator.h"

#include <dlfcn.h>

#include <memory>

#include "runtime/base/text.h"
#include "runtime/delegates/hexagon/architecture.h"
#include "runtime/delegates/hexagon/emulator/guest_process.h"
#include "runtime/delegates/hexagon/emulator/shared_heap.h"
#include "runtime/delegates/hexagon/fastrpc.h"

namespace pare::hexagon {
namespace {

thread_local std::string last_error;
thread_local EmulatorCounts last_counts;

// It is never destroyed, since a program may free buffers while it exits.
SharedHeap& heap() {
  static auto* const kHeap = new SharedHeap();
  return *kHeap;
}

// No exception may cross the C interface.
template <typename Action>
int guarded(const Action& action) {
  last_error.clear();
  try {
    return action();
  } catch (const std::exception& error) {
    last_error = error.what();
    return fastrpc::kFailed;
  }
}

std::string find_launcher() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&find_launcher), &library);
  const std::string_view path = library.dli_fname;
  std::string launcher = std::string(path.substr(0, path.rfind('/') + 1)) + "launcher.elf";
  require(access(launcher.c_str(), R_OK) == 0, "{} is missing. Install Pare again", launcher);
  return launcher;
}

std::string find_skel(const std::string& name) {
  const char* folders = std::getenv(fastrpc::kSearchPath);
  for (const std::string& folder : split(folders ? folders : "", ';')) {
    std::string path = folder + "/" + name;
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  fail("{} is in no folder of {}. Install Pare again", name, fastrpc::kSearchPath);
}

class Session {
 public:
  // `uri` is file:///SKEL?ENTRY&...
  explicit Session(const std::string& uri) {
    constexpr std::string_view kScheme = "file:///";
    const size_t query = uri.find('?');
    require(uri.starts_with(kScheme) && query != std::string::npos, "'{}' names no skel", uri);
    guest_.emplace(find_launcher(), find_skel(uri.substr(kScheme.size(), query - kScheme.size())),
                   uri.substr(query + 1, uri.find('&') - query - 1), heap().descriptor());
    auto length = static_cast<uint32_t>(uri.size() + 1);
    std::string text = uri;
    const fastrpc::Argument arguments[] = {{{&length, sizeof length}}, {{text.data(), length}}};
    const channel::Reply reply = call(fastrpc::kOpen.scalars(), arguments);
    require(reply.status == fastrpc::kSuccess, "the skel refused to open: error {}", reply.status);
    handle_ = reply.handle;
  }

  // As on a device, buffers from rpcmem_alloc are shared, and all others are copied.
  channel::Reply call(uint32_t scalars, const fastrpc::Argument* arguments) {
    const auto signature = fastrpc::Signature::of(scalars);
    const uint32_t count = signature.inputs + signature.outputs;
    require(count <= channel::kMostBuffers, "the emulator passes at most {} buffers",
            channel::kMostBuffers);
    const auto release = [](void* memory) { heap().release(memory); };
    std::array<std::unique_ptr<void, decltype(release)>, channel::kMostBuffers> copies;
    channel::Call call{handle_, scalars};
    for (uint32_t i = 0; i < count; ++i) {
      auto [data, size] = arguments[i].buffer;
      if (!heap().offset_of(data, size)) {
        copies[i].reset(heap().allocate(size));
        if (i < signature.inputs && size > 0) std::memcpy(copies[i].get(), data, size);
        data = copies[i].get();
      }
      call.buffers[i] = {heap().offset_of(data, size).value(), static_cast<uint32_t>(size)};
    }
    const channel::Reply reply = guest_->call(call);
    for (uint32_t i = signature.inputs; i < count; ++i) {
      const auto [data, size] = arguments[i].buffer;
      if (copies[i] && size > 0) std::memcpy(data, copies[i].get(), size);
    }
    last_counts = {reply.packets, reply.vector_instructions};
    return reply;
  }

 private:
  std::optional<GuestProcess> guest_;
  uint64_t handle_ = 0;
};

Session* session_of(uint64_t handle) { return reinterpret_cast<Session*>(handle); }

}  // namespace

void pare_emulator_counts(EmulatorCounts* counts) { *counts = last_counts; }

const char* pare_emulator_error() { return last_error.c_str(); }

}  // namespace pare::hexagon

namespace pare::fastrpc {

using hexagon::guarded;

int remote_handle_control(uint32_t request, void* data, uint32_t size) {
  return guarded([&] {
    if (request != CapabilityQuery::kRequest || size != sizeof(CapabilityQuery))
      return kUnsupported;
    auto& query = *static_cast<CapabilityQuery*>(data);
    switch (query.attribute) {
      case CapabilityQuery::kUnsignedCode:
      case CapabilityQuery::kWideVectorUnits:
        query.answer = 1;
        return kSuccess;
      case CapabilityQuery::kArchitecture:
        query.answer =
            hexagon::architecture_from_environment().value_or(hexagon::kArchitectures.back());
        return kSuccess;
    }
    return kUnsupported;
  });
}

int remote_session_control(uint32_t request, void* /*data*/, uint32_t /*size*/) {
  return guarded(
      [&] { return request == UnsignedCodeRequest::kRequest ? kSuccess : kUnsupported; });
}

int remote_handle64_open(const char* uri, uint64_t* handle) {
  return guarded([&] {
    *handle = reinterpret_cast<uintptr_t>(new hexagon::Session(uri));
    return kSuccess;
  });
}

int remote_handle64_invoke(uint64_t handle, uint32_t scalars, Argument* arguments) {
  return guarded([&] { return hexagon::session_of(handle)->call(scalars, arguments).status; });
}

int remote_handle64_close(uint64_t handle) {
  const std::unique_ptr<hexagon::Session> session(hexagon::session_of(handle));
  return guarded([&] { return session->call(kClose.scalars(), nullptr).status; });
}

void* rpcmem_alloc(int /*heap*/, uint32_t /*flags*/, int size) {
  void* memory = nullptr;
  guarded([&] {
    memory = hexagon::heap().allocate(static_cast<uint32_t>(size));
    return kSuccess;
  });
  return memory;
}

void rpcmem_free(void* memory) {
  if (memory) hexagon::heap().release(memory);
}

}  // namespace pare::fastrpc
