// For benchmarks, under LD_PRELOAD: makes a newer x86 CPU look like one that stops at AVX2. Linux
// can have CPUID raise a signal, whose handler then gives the answer with some features left out.
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

namespace {

// In the first part of this leaf, only these and older features stay. Its other parts are all
// newer.
constexpr unsigned kExtendedFeatures = 7;
constexpr unsigned kKeptInEbx = bit_FSGSBASE | bit_BMI | bit_AVX2 | bit_BMI2 | bit_ADX;

bool let_cpuid_run(bool runs) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, runs ? 1 : 0) == 0; }

void emulate_cpuid(int signal, siginfo_t* cause, void* context) {
  constexpr unsigned char kCpuid[] = {0x0F, 0xA2};
  auto& saved = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const void* instruction = nullptr;
  std::memcpy(static_cast<void*>(&instruction), &saved[REG_RIP], sizeof instruction);
  if (cause->si_code != SI_KERNEL || std::memcmp(instruction, kCpuid, sizeof kCpuid) != 0) {
    std::signal(signal, SIG_DFL);  // a real fault, which now happens again
    return;
  }
  const auto leaf = static_cast<unsigned>(saved[REG_RAX]);
  const auto part = static_cast<unsigned>(saved[REG_RCX]);
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  let_cpuid_run(true);
  __cpuid_count(leaf, part, eax, ebx, ecx, edx);
  let_cpuid_run(false);
  if (leaf == kExtendedFeatures) {
    ebx &= part == 0 ? kKeptInEbx : 0;
    eax = ecx = edx = 0;
  }
  saved[REG_RAX] = eax;
  saved[REG_RBX] = ebx;
  saved[REG_RCX] = ecx;
  saved[REG_RDX] = edx;
  saved[REG_RIP] += sizeof kCpuid;
}

[[gnu::constructor]] void start() {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = emulate_cpuid;
  if (sigaction(SIGSEGV, &action, nullptr) != 0 || !let_cpuid_run(false)) {
    std::perror("cannot intercept CPUID, which takes the cpuid_fault feature");
    _exit(2);
  }
}

}  // namespace
