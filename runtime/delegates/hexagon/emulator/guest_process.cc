#include "runtime/delegates/hexagon/emulator/guest_process.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "runtime/base/stopwatch.h"
#include "runtime/base/text.h"

namespace pare::hexagon {
namespace {

// Starting takes some milliseconds, and a call about a second for each 10^9 multiplies.
constexpr double kStartSeconds = 10;
constexpr double kCallSeconds = 60;

double timeout_from_environment() {
  const char* text = std::getenv("PARE_HEXAGON_TIMEOUT");
  if (!text || !*text) return 0;
  char* end = nullptr;
  const double seconds = std::strtod(text, &end);
  require(*end == 0 && seconds > 0,
          "PARE_HEXAGON_TIMEOUT is '{}'. Set it to a positive number of seconds", text);
  return seconds;
}

std::string find_qemu() {
  const char* path = std::getenv("PATH");
  for (const std::string& folder : split(path ? path : "", ':')) {
    std::string file = (folder.empty() ? "." : folder) + "/qemu-hexagon";
    if (access(file.c_str(), X_OK) == 0) return file;
  }
  fail("there is no DSP here, and no qemu-hexagon on PATH to emulate one. Install qemu-user");
}

// Between fork and exec, only system calls are safe.
[[noreturn]] void become(char* const* arguments, const ChildProcess::Descriptors& descriptors,
                         pid_t parent) {
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int number = 0; number < std::ssize(descriptors); ++number)
    dup2(descriptors[number], number);
  if (getppid() == parent) execv(arguments[0], arguments);
  _exit(127);
}

}  // namespace

ChildProcess::ChildProcess(const std::vector<std::string>& command,
                           const Descriptors& descriptors) {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  std::promise<pid_t> forked;
  std::future<pid_t> result = forked.get_future();
  parent_ = std::thread([&, forked = std::move(forked), stopped = stopped_.get_future()]() mutable {
    const pid_t self = getpid();
    const pid_t child = fork();
    if (child == 0) become(arguments.data(), descriptors, self);
    forked.set_value(child < 0 ? -errno : child);
    stopped.wait();
  });
  id_ = result.get();
  if (id_ > 0) return;
  stop();
  fail("{} cannot be started: {}", command[0], std::strerror(-id_));
}

int ChildProcess::stop() {
  if (!parent_.joinable()) return status_;
  if (id_ > 0) {
    kill(id_, SIGKILL);  // it may not have its own group yet
    kill(-id_, SIGKILL);
    while (waitpid(id_, &status_, 0) < 0 && errno == EINTR) {
    }
  }
  stopped_.set_value();
  parent_.join();
  return status_;
}

GuestProcess::GuestProcess(const std::string& launcher, const std::string& skel,
                           const std::string& entry, int heap_descriptor)
    : timeout_(timeout_from_environment()),
      log_(memfd_create("qemu-hexagon.log", MFD_CLOEXEC), "keep a log") {
  const std::vector<std::string> command = {find_qemu(), launcher, skel, entry};
  {
    std::array<int, 2> ends = {-1, -1};
    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
    socket_.emplace(ends[0], "make a socket");
    const Descriptor far_end(ends[1], "make a socket");
    const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null");
    child_.emplace(command,
                   ChildProcess::Descriptors{nothing.number(), log_.number(), log_.number(),
                                             far_end.number(), heap_descriptor});
  }
  receive(timeout_ > 0 ? timeout_ : kStartSeconds);
}

channel::Reply GuestProcess::call(const channel::Call& call) {
  const std::lock_guard lock(mutex_);
  require(failure_.empty(), "{}", failure_);
  // If this fails the guest is gone, which `receive` reports.
  send(socket_->number(), &call, sizeof call, MSG_NOSIGNAL | MSG_DONTWAIT);
  return receive(timeout_ > 0 ? timeout_ : kCallSeconds);
}

channel::Reply GuestProcess::receive(double seconds) {
  constexpr int kPollMilliseconds = 100;
  pollfd waiting{socket_->number(), POLLIN, 0};
  for (const Stopwatch watch; poll(&waiting, 1, kPollMilliseconds) <= 0;) {
    if (watch.milliseconds() < 1000 * seconds) continue;
    child_->stop();
    give_up(
        fmt::format("gave no answer in {} s and was stopped. If the model needs longer, set "
                    "PARE_HEXAGON_TIMEOUT to more seconds",
                    seconds));
  }
  channel::Reply reply{};
  if (recv(socket_->number(), &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply) return reply;
  const int status = child_->stop();
  give_up(fmt::format(
      "{}. Check that it runs, and that Pare's Hexagon files are intact",
      WIFSIGNALED(status)
          ? fmt::format("died of signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)))
          : fmt::format("exited with status {}", WEXITSTATUS(status))));
}

void GuestProcess::give_up(const std::string& cause) {
  std::array<char, 400> start{};
  const auto length = std::max<ssize_t>(pread(log_.number(), start.data(), start.size(), 0), 0);
  const std::string_view said = trim({start.data(), static_cast<size_t>(length)});
  failure_ = fmt::format("the emulator, qemu-hexagon, {}{}{}", cause,
                         said.empty() ? "" : ". It said: ", said);
  throw Error(failure_);
}

}  // namespace pare::hexagon
