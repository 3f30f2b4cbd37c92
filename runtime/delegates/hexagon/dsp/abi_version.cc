// Skels from Qualcomm's tools have the dynamic tag DT_HEXAGON_VER, with the value 3. lld has no
// flag for it, but it puts this entry before its own.
asm(R"(
  .pushsection .dynamic, "awR", @6 // SHT_DYNAMIC, retained
  .p2align 2
  .word 0x70000001, 3
  .popsection
)");
