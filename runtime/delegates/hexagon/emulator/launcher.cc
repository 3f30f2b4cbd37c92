// A Hexagon Linux program that stands in for the DSP's operating system: it loads a skel as that
// would, and passes calls on to it. It is freestanding, like the skel.
#include "runtime/delegates/hexagon/emulator/channel.h"
#include "runtime/delegates/hexagon/fastrpc.h"

namespace pare::hexagon {

struct Counters {
  uint32_t packets;
  uint32_t vector_instructions;
};

extern "C" {
int32_t system_call(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, int number);
void read_counters(Counters* counters);
int call_on_stack(uint64_t handle, uint32_t scalars, fastrpc::Argument* arguments,
                  fastrpc::SkelEntry* entry, uint8_t* stack_end);
}

// qemu keeps its counts in control registers 20 and 22, which the assembler has no names for, and
// brings them up to date at each taken jump.
asm(R"(
  .text
  .global _start
  .p2align 4
_start:
  r0 = r29
  r29 = and(r29, #-16)
  call launch
system_call:
  r6 = r5
  r5 = #0
  trap0(#1)
  jumpr r31
read_counters:
  r3 = r0
  .word 0x6a14c000
  .word 0x6a16c002
  memw(r3 + #0) = r0
  memw(r3 + #4) = r2
  jumpr r31
call_on_stack:
  allocframe(#0)
  r29 = r5
  callr r4
  dealloc_return
)");

namespace {

enum SystemCall { kOpenAt = 56, kRead = 63, kWrite = 64, kExit = 94, kMap = 222, kProtect = 226 };
enum Protection : uint32_t { kReadable = 1, kWritable = 2, kExecutable = 4 };

constexpr uint32_t kPageBytes = 4096;
constexpr uint32_t kEmulatedPageBytes = 65536;
constexpr uint32_t kLargestSkel = 1 << 22;
// All that FastRPC gives a thread by default.
constexpr uint32_t kStackBytes = 16 << 10;

template <typename Data>
int32_t transfer(SystemCall call, int descriptor, Data* data, uint32_t size) {
  return system_call(descriptor, reinterpret_cast<uintptr_t>(data), size, 0, 0, call);
}

[[noreturn]] void exit_with(int status) {
  while (true) system_call(status, 0, 0, 0, 0, kExit);
}

void require(bool condition, const char* complaint) {
  if (condition) return;
  uint32_t length = 0;
  while (complaint[length]) ++length;
  transfer(kWrite, 2, complaint, length);
  exit_with(1);
}

// Reads until `size` bytes have come, or no more will.
uint32_t read_fully(int descriptor, void* data, uint32_t size) {
  uint32_t done = 0;
  for (int32_t got = 1; got > 0 && done<size; done += got> 0 ? got : 0)
    got = transfer(kRead, descriptor, static_cast<uint8_t*>(data) + done, size - done);
  return done;
}

uint8_t* map(uint32_t size, uint32_t also = 0, int descriptor = -1) {
  constexpr uint32_t kShared = 1;
  constexpr uint32_t kPrivateAnonymous = 0x22;
  const uint32_t address =
      system_call(0, size, kReadable | kWritable | also,
                  descriptor < 0 ? kPrivateAnonymous : kShared, descriptor, kMap);
  require(address < -kPageBytes, "the launcher cannot map memory");
  return reinterpret_cast<uint8_t*>(address);
}

// Returns the end of a stack below which any access faults.
uint8_t* make_stack() {
  uint8_t* guard = map(kEmulatedPageBytes + kStackBytes);
  system_call(reinterpret_cast<uintptr_t>(guard), kEmulatedPageBytes, 0, 0, 0, kProtect);
  return guard + kEmulatedPageBytes + kStackBytes;
}

bool are_equal(const char* a, const char* b) {
  while (*a && *a == *b) ++a, ++b;
  return *a == *b;
}

bool holds_vector_unit = false;

int lock_vector_unit(int mode) {
  require(mode == 1 && !holds_vector_unit, "the skel locks HVX twice, or not for 128 bytes");
  holds_vector_unit = true;
  return 0;
}

int unlock_vector_unit() {
  require(holds_vector_unit, "the skel unlocks HVX without holding it");
  holds_vector_unit = false;
  return 0;
}

struct ElfHeader {
  uint32_t magic;
  uint8_t identity[12];
  uint16_t type, machine;
  uint32_t version, entry, segments_offset, sections_offset, flags;
  uint16_t header_size, segment_size, segment_count;
};

struct Segment {
  enum Type : uint32_t { kLoad = 1, kDynamic = 2 } type;
  uint32_t offset, address, physical_address, file_size, memory_size, flags, alignment;
};

struct Symbol {
  uint32_t name, value, size;
  uint8_t info, other;
  uint16_t section;
};

struct Relocation {
  enum Type { kGlobalData = 33, kJumpSlot = 34, kRelative = 35 };
  uint32_t address, info, addend;
};

class Skel {
 public:
  explicit Skel(const char* path) {
    constexpr int kWorkingFolder = -100;
    const int descriptor =
        system_call(kWorkingFolder, reinterpret_cast<uintptr_t>(path), 0, 0, 0, kOpenAt);
    require(descriptor >= 0, "the skel cannot be opened");
    uint8_t* file = map(kLargestSkel);
    const uint32_t size = read_fully(descriptor, file, kLargestSkel);
    const auto& header = *reinterpret_cast<const ElfHeader*>(file);
    require(header.magic == 0x464C457F && header.type == 3 && header.machine == 164,
            "the skel is not a Hexagon shared object");
    const auto* segments = reinterpret_cast<const Segment*>(file + header.segments_offset);
    const Segment* end = segments + header.segment_count;
    for (const Segment* segment = segments; segment < end; ++segment) load(*segment, file, size);
    relocate(tags_[kRelocations], tags_[kRelocationBytes]);
    relocate(tags_[kJumpRelocations], tags_[kJumpRelocationBytes]);
  }

  fastrpc::SkelEntry* find(const char* name) const {
    const uint32_t count = at<uint32_t>(tags_[kHash])[1];
    uint32_t index = 0;
    while (index < count && !are_equal(name_of(symbol(index)), name)) ++index;
    require(index < count, "the skel lacks the entry that the URI names");
    return reinterpret_cast<fastrpc::SkelEntry*>(resolve(symbol(index)));
  }

 private:
  enum Tag {
    kJumpRelocationBytes = 2,
    kHash = 4,
    kStrings = 5,
    kSymbols = 6,
    kRelocations = 7,
    kRelocationBytes = 8,
    kJumpRelocations = 23,
    kTagCount
  };

  template <typename T>
  T* at(uint32_t address) const {
    return reinterpret_cast<T*>(image_ + address);
  }
  const Symbol& symbol(uint32_t index) const { return at<Symbol>(tags_[kSymbols])[index]; }
  const char* name_of(const Symbol& symbol) const {
    return at<char>(tags_[kStrings] + symbol.name);
  }

  void load(const Segment& segment, const uint8_t* file, uint32_t size) {
    require(uint64_t{segment.offset} + segment.file_size <= size &&
                uint64_t{segment.address} + segment.memory_size <= kLargestSkel,
            "the skel is cut short or damaged");
    if (segment.type == Segment::kLoad) {
      require(segment.address % kPageBytes == 0, "the skel's segments do not start on pages");
      __builtin_memcpy(image_ + segment.address, file + segment.offset, segment.file_size);
    } else if (segment.type == Segment::kDynamic) {
      for (const auto* entry = reinterpret_cast<const uint32_t*>(file + segment.offset); entry[0];
           entry += 2) {
        if (entry[0] < kTagCount) tags_[entry[0]] = entry[1];
      }
    }
  }

  uintptr_t resolve(const Symbol& symbol) const {
    if (symbol.section != 0) return reinterpret_cast<uintptr_t>(image_ + symbol.value);
    if (are_equal(name_of(symbol), "qurt_hvx_lock"))
      return reinterpret_cast<uintptr_t>(lock_vector_unit);
    require(are_equal(name_of(symbol), "qurt_hvx_unlock"), "the skel imports an unknown symbol");
    return reinterpret_cast<uintptr_t>(unlock_vector_unit);
  }

  void relocate(uint32_t address, uint32_t bytes) {
    for (uint32_t i = 0; i < bytes / sizeof(Relocation); ++i) {
      const Relocation& relocation = at<Relocation>(address)[i];
      const uint32_t type = relocation.info & 0xFF;
      require(type >= Relocation::kGlobalData && type <= Relocation::kRelative,
              "the skel has an unknown relocation");
      *at<uint32_t>(relocation.address) =
          relocation.addend + (type == Relocation::kRelative
                                   ? reinterpret_cast<uintptr_t>(image_)
                                   : resolve(symbol(relocation.info >> 8)));
    }
  }

  uint8_t* image_ = map(kLargestSkel, kExecutable);
  uint32_t tags_[kTagCount] = {};
};

channel::Reply answer(const channel::Call& call, fastrpc::SkelEntry* entry, uint8_t* heap,
                      uint8_t* stack_end) {
  const auto signature = fastrpc::Signature::of(call.scalars);
  const uint32_t buffers = signature.inputs + signature.outputs;
  fastrpc::Argument arguments[channel::kMostBuffers + 1];
  for (uint32_t i = 0; i < buffers; ++i)
    arguments[i].buffer = {heap + call.buffers[i].offset, call.buffers[i].size};
  arguments[buffers].handle = call.handle;

  Counters before;
  Counters after;
  read_counters(&before);
  const int status = call_on_stack(call.handle, call.scalars, arguments, entry, stack_end);
  read_counters(&after);
  require(!holds_vector_unit, "the skel did not unlock HVX");
  return {arguments[buffers].handle, status, after.packets - before.packets,
          after.vector_instructions - before.vector_instructions};
}

}  // namespace

// `arguments` holds their number, and then the arguments.
extern "C" [[noreturn]] void launch(const char* const* arguments) {
  require(reinterpret_cast<uintptr_t>(arguments[0]) == 3, "this program is only for Pare to start");
  fastrpc::SkelEntry* entry = Skel(arguments[2]).find(arguments[3]);
  uint8_t* heap = map(channel::kHeapBytes, 0, channel::kHeapDescriptor);
  uint8_t* stack_end = make_stack();

  channel::Reply reply{};
  channel::Call call;
  while (transfer(kWrite, channel::kSocketDescriptor, &reply, sizeof reply) == sizeof reply &&
         read_fully(channel::kSocketDescriptor, &call, sizeof call) == sizeof call) {
    reply = answer(call, entry, heap, stack_end);
  }
  exit_with(0);
}

}  // namespace pare::hexagon
