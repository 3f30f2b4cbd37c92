#include "runtime/delegates/hexagon/dsp_session.h"

#include <dlfcn.h>

#include <algorithm>

#include "runtime/delegates/hexagon/architecture.h"
#include "runtime/delegates/hexagon/device_library.h"
#include "runtime/delegates/hexagon/dsp_files.h"

namespace pare::hexagon {

using fastrpc::CapabilityQuery;

// It is never unloaded, since FastRPC has threads of its own.
struct DspSession::Library {
  static void* load(const std::string& folder) {
    if (void* device = load_device_library()) return device;
    void* emulator = dlopen((folder + "/libpare_fastrpc_emulator.so").c_str(), RTLD_NOW);
    if (!emulator) {
      fail("there is no {} for a DSP, and the emulator cannot be loaded: {}. Install Pare again",
           kDeviceLibrary, dlerror());
    }
    return emulator;
  }

  // Becomes a pointer to whichever function it is assigned to.
  struct Symbol {
    void* address;
    template <typename Function>
    operator Function*() const {  // NOLINT(google-explicit-constructor)
      return reinterpret_cast<Function*>(address);
    }
  };
  Symbol find(const char* name) const { return {dlsym(file, name)}; }
  Symbol need(const char* name) const {
    const Symbol symbol = find(name);
    require(symbol.address != nullptr, "{} lacks {}, so this device's FastRPC is too old",
            kDeviceLibrary, name);
    return symbol;
  }

  // What the emulator has to say about the last call outranks a bare error code.
  void raise_emulator_error() const {
    if (error && *error()) throw Error(error());
  }

  // Nothing where the firmware is older than the query.
  std::optional<uint32_t> query(CapabilityQuery::Attribute attribute) const {
    CapabilityQuery query{fastrpc::kComputeDomain, attribute, 0};
    if (control && control(query.kRequest, &query, sizeof query) == fastrpc::kSuccess)
      return query.answer;
    raise_emulator_error();
    return std::nullopt;
  }

  void* file;

  decltype(&fastrpc::remote_handle64_open) open = need("remote_handle64_open");
  decltype(&fastrpc::remote_handle64_invoke) invoke = need("remote_handle64_invoke");
  decltype(&fastrpc::remote_handle64_close) close = need("remote_handle64_close");
  decltype(&fastrpc::rpcmem_alloc) allocate = need("rpcmem_alloc");
  decltype(&fastrpc::rpcmem_free) release = need("rpcmem_free");
  decltype(&fastrpc::remote_handle_control) control = find("remote_handle_control");
  decltype(&fastrpc::remote_session_control) configure = find("remote_session_control");
  decltype(&pare_emulator_counts) counts = find("pare_emulator_counts");
  decltype(&pare_emulator_error) error = find("pare_emulator_error");
};

DspSession::DspSession() {
  const std::string folder = find_dsp_files();
  add_to_search_path(folder);  // FastRPC may read it as it loads
  library_ = std::make_unique<Library>(Library{Library::load(folder)});
  architecture_ = query_architecture();
  require(library_->query(CapabilityQuery::kWideVectorUnits) != 0U,
          "this DSP has no 128-byte HVX unit. Choose another backend");
  open_skel(folder);
}

DspSession::~DspSession() { library_->close(handle_); }

std::optional<uint32_t> DspSession::query_architecture() const {
  const uint32_t answer = library_->query(CapabilityQuery::kArchitecture).value_or(0);
  return answer != 0 ? answer & 0xFF : architecture_from_environment();
}

void DspSession::open_skel(const std::string& folder) {
  // Every DSP with HVX runs the code of the oldest.
  const uint32_t architecture = architecture_.value_or(kArchitectures.front());
  const auto too_new = std::ranges::upper_bound(kArchitectures, architecture);
  require(too_new != kArchitectures.begin(),
          "this DSP is a Hexagon {}, older than any with HVX. Choose another backend",
          architecture_name(architecture));
  const std::string skel = fmt::format("libpare_{}_skel.so", architecture_name(*(too_new - 1)));

  if (library_->configure && library_->query(CapabilityQuery::kUnsignedCode) != 0U) {
    // A refusal is no error yet: a signed skel, or an earlier request, may still let it open.
    fastrpc::UnsignedCodeRequest request{fastrpc::kComputeDomain, 1};
    library_->configure(request.kRequest, &request, sizeof request);
  }
  const std::string uri =
      fmt::format("file:///{}?pare_skel_handle_invoke&_modver=1.0&_dom=cdsp", skel);
  const int status = library_->open(uri.c_str(), &handle_);
  library_->raise_emulator_error();
  require(status == fastrpc::kSuccess,
          "the DSP did not load {}: FastRPC error {:#x}. Check that the file is in {}, and sign it "
          "if this chip runs no unsigned code",
          skel, static_cast<uint32_t>(status), folder);
}

bool DspSession::is_emulated() const { return library_->counts != nullptr; }

std::string DspSession::description() const {
  const std::string kind =
      is_emulated() ? "emulator (qemu-hexagon)" : fmt::format("device ({})", kDeviceLibrary);
  if (architecture_) return fmt::format("Hexagon {} {}", architecture_name(*architecture_), kind);
  return fmt::format("Hexagon {} of unknown architecture, with {} code", kind,
                     architecture_name(kArchitectures.front()));
}

SharedBuffer DspSession::allocate(size_t bytes) const {
  void* memory =
      library_->allocate(fastrpc::kSystemHeap, fastrpc::kCached, static_cast<int>(bytes));
  library_->raise_emulator_error();
  require(memory != nullptr, "{} bytes cannot be shared with the DSP. Use a smaller model", bytes);
  return {{static_cast<uint8_t*>(memory), library_->release}, bytes};
}

EmulatorCounts DspSession::run(Request request, const SharedSpaces& spaces) const {
  std::array<fastrpc::Argument, 1 + kSpaceCount> arguments = {{{{&request, sizeof request}}}};
  for (size_t i = 0; i < spaces.size(); ++i)
    arguments[1 + i].buffer = {spaces[i].memory.get(), spaces[i].size};
  const int status = library_->invoke(handle_, kRun.scalars(), arguments.data());
  library_->raise_emulator_error();
  require(status != kWrongVersion,
          "the skel on the DSP is from another version of Pare. Replace it with this version's");
  require(status != kBadPlan, "the DSP rejected the plan as unsafe. Please report this as a bug");
  require(status != kNoVectorUnit, "the DSP's vector units are busy. Try again");
  require(status == fastrpc::kSuccess, "the call to the DSP failed with FastRPC error {:#x}",
          static_cast<uint32_t>(status));
  EmulatorCounts counts;
  if (is_emulated()) library_->counts(&counts);
  return counts;
}

}  // namespace pare::hexagon
