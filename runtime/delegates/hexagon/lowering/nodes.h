#pragma once

#include "runtime/delegates/hexagon/lowering/program.h"

// Which nodes the DSP takes, and how. None of this needs a DSP or an emulator.
namespace pare::hexagon {

// The rule that a node with static shapes breaks, if any.
Refusal refusal_for(const GraphView& graph, NodeId node);

// For nodes that break no rule.
Program compile_program(const GraphView& graph, const Partition& partition);

}  // namespace pare::hexagon
