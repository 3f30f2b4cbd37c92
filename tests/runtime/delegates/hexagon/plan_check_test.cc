// Hands the skel plans that the delegate would never make.

#include "runtime/delegates/hexagon/dsp_session.h"
#include "tests/runtime/delegates/hexagon/random_case.h"
#include "tests/support/catch.h"

namespace pare::testing {
namespace {

using namespace hexagon;  // NOLINT(google-build-using-namespace)

constexpr uint32_t kSpaceBytes = 4096;
// The plan is all zeros, which are valid offsets, taps and weights.
constexpr Table kOneOffset = {1024, 4};
// But for the number of steps that starts this.
constexpr Table kOneRoute = {3968, 8};

class Dsp {
 public:
  Dsp() {
    for (SharedBuffer& space : spaces) {
      space = session.allocate(kSpaceBytes);
      std::memset(space.memory.get(), 0, kSpaceBytes);
    }
    set_word(kOneRoute.offset, 1);
  }

  // The reason for a refusal, or "ran".
  std::string run(const std::vector<Instruction>& plan, uint32_t version = kPlanVersion) {
    const auto bytes = static_cast<uint32_t>(plan.size() * sizeof(Instruction));
    std::memcpy(spaces[kPlan].memory.get(), plan.data(), bytes);
    return request({version, {0, bytes}});
  }

  std::string request(Request request) {
    try {
      session.run(request, spaces);
    } catch (const Error& error) {
      return std::string_view(error.what()).find("unsafe") != std::string::npos ? "unsafe"
                                                                                : error.what();
    }
    return "ran";
  }

  void set_word(uint32_t offset, int32_t value) {
    std::memcpy(spaces[kPlan].memory.get() + offset, &value, sizeof value);
  }

  DspSession session;
  SharedSpaces spaces;
};

Instruction valid(Opcode opcode) {
  Instruction instruction{opcode, {2, 2, 4}, 8, {kOutputs, 0, {64, 32, 8}}};
  instruction.inputs[0] = instruction.inputs[1] = {kInputs, 0, {64, 32, 8}};
  Instruction::Parameters& with = instruction.with;
  if (opcode == Opcode::kLookup) with.lookup = {1024, 256};
  if (opcode == Opcode::kMatrix || opcode == Opcode::kPixelMatrix)
    with.layer = {kOneOffset, {2048, 128}, {2048, sizeof(LaneScales)}, {2048, 256}};
  if (opcode == Opcode::kWidePixelMatrix)
    with.layer = {kOneOffset, {2048, 512}, {2048, 4 * sizeof(LaneScales)}, {2048, 256}};
  if (opcode == Opcode::kSparseMatrix) {
    with.layer = {kOneOffset, {2048, 256}, {2048, sizeof(LaneScales)}, kOneRoute};
    instruction.inputs[1] = {kScratch, 64};
  }
  if (opcode == Opcode::kDepthwise)
    with.layer = {kOneOffset, {2048, 256}, {2048, 4 * sizeof(LaneScales)}};
  if (opcode >= Opcode::kMaxPool && opcode <= Opcode::kSumPool) with.pool = {kOneOffset, 1};
  if (opcode == Opcode::kResizeNearest || opcode == Opcode::kResizeBilinear)
    with.resize = {{1024, 2 * sizeof(ResizeTap)}, {2048, 4 * sizeof(ResizeTap)}};
  if (opcode == Opcode::kSoftmax) with.softmax = {{1024, 1024}, 256};
  if (opcode >= Opcode::kArgMax) with.search = {2, 1};
  return instruction;
}

using Damage = void (*)(Instruction&);

void require_refused(Dsp& dsp, Opcode opcode, std::initializer_list<Damage> damages) {
  INFO("opcode " << static_cast<int>(opcode));
  REQUIRE(dsp.run({valid(opcode)}) == "ran");
  for (const Damage& damage : damages) {
    INFO("damage " << &damage - damages.begin());
    Instruction instruction = valid(opcode);
    damage(instruction);
    CHECK(dsp.run({instruction}) == "unsafe");
  }
}

TEST_CASE("no opcode reaches outside its buffers or writes to its inputs") {
  choose_strict_skel();
  Dsp dsp;
  for (uint32_t number = 0; Opcode{number} <= Opcode::kArgMin; ++number) {
    require_refused(
        dsp, Opcode{number},
        {[](Instruction& i) { i.output.space = kPlan; },
         [](Instruction& i) { i.output.space = kInputs; },
         [](Instruction& i) { i.output.space = kSpaceCount; },
         [](Instruction& i) { i.output.offset = kSpaceBytes - 128 - 127; },
         [](Instruction& i) { i.output.offset = UINT32_MAX; },
         [](Instruction& i) { i.output.steps[1] = -32; },
         [](Instruction& i) { i.output.steps[2] = INT32_MAX; },
         [](Instruction& i) { i.counts[0] = 1 << 26; },  // wraps to 0 in 32 bits
         [](Instruction& i) { i.counts[1] = 0; }, [](Instruction& i) { i.counts[2] = -1; },
         [](Instruction& i) { i.length = -8; }, [](Instruction& i) { i.opcode = Opcode{99}; }});
    if (Opcode{number} == Opcode::kFill) continue;
    require_refused(dsp, Opcode{number},
                    {[](Instruction& i) { i.inputs[0].offset = kSpaceBytes - 128; },
                     [](Instruction& i) { i.inputs[0].space = Space{7}; },
                     [](Instruction& i) { i.inputs[0].steps[0] = -4; }});
  }
}

TEST_CASE("tables are checked for size, alignment and contents") {
  choose_strict_skel();
  Dsp dsp;
  require_refused(
      dsp, Opcode::kMatrix,
      {[](Instruction& i) { i.inputs[0].offset = 2; },
       [](Instruction& i) { i.inputs[0].steps[2] = 6; }, [](Instruction& i) { i.length = 33; },
       [](Instruction& i) { i.with.layer.offsets.bytes = 8; },
       [](Instruction& i) { i.with.layer.offsets.bytes = i.with.layer.weights.bytes = 0; },
       [](Instruction& i) { i.with.layer.offsets.offset = 1022; },
       [](Instruction& i) { i.with.layer.weights.offset += 64; },
       [](Instruction& i) { i.with.layer.scales.offset = kSpaceBytes - 128; }});
  require_refused(
      dsp, Opcode::kPixelMatrix,
      {[](Instruction& i) { i.length = 33; }, [](Instruction& i) { i.with.layer.routes = {}; }});
  require_refused(dsp, Opcode::kDepthwise, {[](Instruction& i) { i.length = 129; }});
  require_refused(dsp, Opcode::kMaxPool, {[](Instruction& i) { i.with.pool.runs = 17; }});
  require_refused(dsp, Opcode::kAdd, {[](Instruction& i) { i.inputs[1].offset = kSpaceBytes; }});
  require_refused(dsp, Opcode::kLookup, {[](Instruction& i) { i.with.lookup.offset = 0U - 128; }});
  require_refused(dsp, Opcode::kSoftmax, {[](Instruction& i) { i.with.softmax.exps.bytes = 4; }});
  require_refused(dsp, Opcode::kResizeBilinear, {[](Instruction& i) { i.counts[2] = 5; }});
  require_refused(dsp, Opcode::kArgMax, {[](Instruction& i) { i.with.search.step = 1 << 20; }});

  for (const int32_t offset : {-4, static_cast<int32_t>(kSpaceBytes)}) {
    dsp.set_word(kOneOffset.offset, offset);
    for (const Opcode opcode : {Opcode::kMatrix, Opcode::kSparseMatrix, Opcode::kDepthwise,
                                Opcode::kSumPool, Opcode::kResizeNearest}) {
      CHECK(dsp.run({valid(opcode)}) == "unsafe");
    }
  }
  dsp.set_word(kOneOffset.offset, 2);
  CHECK(dsp.run({valid(Opcode::kMatrix)}) == "unsafe");
}

TEST_CASE("the sparse kernel stays within its workspace and its steps") {
  choose_strict_skel();
  Dsp dsp;
  require_refused(
      dsp, Opcode::kSparseMatrix,
      {[](Instruction& i) { i.inputs[1].space = kPlan; },
       [](Instruction& i) { i.inputs[1].offset = kSpaceBytes - workspace_for(1) - 127; },
       [](Instruction& i) { i.with.layer.offsets.bytes = 8; },
       [](Instruction& i) { i.length = 33; }, [](Instruction& i) { i.with.layer.routes = {}; },
       [](Instruction& i) { i.with.layer.routes.bytes = 12; },
       [](Instruction& i) { i.with.layer.weights.bytes = 128; },
       [](Instruction& i) { i.with.layer.scales.offset += 64; }});
  const auto with_route = [&](int32_t steps, int32_t run) {
    dsp.set_word(kOneRoute.offset, steps);
    dsp.set_word(kOneRoute.offset + 4, run);
    return dsp.run({valid(Opcode::kSparseMatrix)});
  };
  CHECK(with_route(1, 3 * kSparseRunBytes) == "ran");
  for (const int32_t run : {4 * kSparseRunBytes, -kSparseRunBytes, kVectorBytes})
    CHECK(with_route(1, run) == "unsafe");
  for (const int32_t steps : {0, 2, -1}) CHECK(with_route(steps, 0) == "unsafe");
}

TEST_CASE("nothing of a bad request runs") {
  choose_skel("v66");
  Dsp dsp;
  Instruction fill = valid(Opcode::kFill);
  fill.with.fill = 7;
  CHECK(dsp.run({fill, Instruction{}}) == "unsafe");
  CHECK_THAT(dsp.run({fill}, kPlanVersion + 1), contains("another version"));
  CHECK(dsp.request({kPlanVersion, {0, sizeof fill - 4}}) == "unsafe");
  CHECK(dsp.request({kPlanVersion, {kSpaceBytes - 4, sizeof fill}}) == "unsafe");
  --dsp.spaces[kScratch].size;
  CHECK_THAT(dsp.run({fill}), contains("FastRPC error 0xe"));
  ++dsp.spaces[kScratch].size;
  CHECK(*dsp.spaces[kOutputs].memory == 0);
  CHECK(dsp.run({fill}) == "ran");
  CHECK(*dsp.spaces[kOutputs].memory == 7);
}

}  // namespace
}  // namespace pare::testing
