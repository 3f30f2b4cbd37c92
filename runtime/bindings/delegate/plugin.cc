// The functions that stock calls. No exception leaves them.
#include "runtime/bindings/delegate/plugin.h"

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "runtime/api/backends.h"
#include "runtime/bindings/delegate/claim.h"
#include "runtime/bindings/delegate/part_kernel.h"
#include "runtime/bindings/delegate/report.h"
#include "runtime/bindings/delegate/settings.h"

namespace pare::plugin {
namespace {

using stock::Status;

constexpr const char* kPrefix = "Pare's delegate: ";

// After a resize, older releases offer a graph again with each tensor still marked by the delegate
// that wrote it, and fail if the claim then differs.
void forget_earlier_writers(stock::Context& context, const Subgraph& graph) {
  for (const Node& node : graph.nodes) {
    if (node.op == Op::DELEGATE) continue;
    for (const TensorId id : node.outputs) {
      stock::Tensor& tensor = context.tensors[id];
      if (tensor.buffer_handle == stock::kNoBuffer) tensor.delegate = nullptr;
    }
  }
}

class Plugin {
 public:
  explicit Plugin(Settings settings);

  stock::Delegate& delegate() { return delegate_; }
  static Plugin& of(const stock::Delegate& delegate) {
    return *static_cast<Plugin*>(delegate.owner);
  }

  Status take_nodes(stock::Context& context);
  // Stock calls for each of these from within `take_nodes`.
  std::unique_ptr<PartKernel> kernel_for(const stock::Partition& partition) const;

  // Interpreters that share a delegate share its backends and threads, and so take turns.
  std::shared_ptr<std::mutex> turns = std::make_shared<std::mutex>();

 private:
  void use_threads(int threads);

  Settings settings_;
  Report report_;
  stock::Delegate delegate_{};
  int threads_ = 0;
  InterpreterOptions options_;
  // Of the graph that is being offered.
  std::optional<Survey> survey_;
  std::map<int, NodeId> nodes_by_number_;
};

struct Kernel {
  std::unique_ptr<PartKernel> part;
  std::shared_ptr<std::mutex> turns;
};

template <typename Action>
Status guarded(stock::Context* context, Action action) noexcept {
  try {
    return action();
  } catch (const std::exception& error) {
    context->report_error(context, "%s%s", kPrefix, error.what());
    return Status::kError;
  }
}

void* make_kernel(stock::Context* context, const char* bytes, size_t /*size*/) {
  Kernel* kernel = nullptr;
  guarded(context, [&] {
    const auto& partition = *reinterpret_cast<const stock::Partition*>(bytes);
    const Plugin& plugin = Plugin::of(*partition.delegate);
    kernel = new Kernel{plugin.kernel_for(partition), plugin.turns};
    return Status::kOk;
  });
  return kernel;
}

void free_kernel(stock::Context* /*context*/, void* kernel) { delete static_cast<Kernel*>(kernel); }

template <void (PartKernel::*step)(stock::Context&)>
Status call_kernel(stock::Context* context, stock::Node* node) {
  return guarded(context, [&] {
    const auto* kernel = static_cast<Kernel*>(node->kernel);
    require(kernel != nullptr, "this part of the graph could not be set up");
    const std::lock_guard turn(*kernel->turns);
    (*kernel->part.*step)(*context);
    return Status::kOk;
  });
}

Status offer_graph(stock::Context* context, stock::Delegate* delegate) {
  return guarded(context, [&] { return Plugin::of(*delegate).take_nodes(*context); });
}

Plugin::Plugin(Settings settings) : settings_(std::move(settings)), report_(settings_.report) {
  delegate_ = {.owner = this, .prepare = offer_graph, .flags = stock::kAllowsDynamicTensors};
  use_threads(settings_.threads.value_or(1));  // a backend that cannot start fails here
}

void Plugin::use_threads(int threads) {
  if (threads == threads_) return;
  options_ = options_for({settings_.backend, threads});
  threads_ = threads;
}

Status Plugin::take_nodes(stock::Context& context) {
  const std::lock_guard turn(*turns);
  use_threads(settings_.threads.value_or(std::max(context.threads, 1)));
  std::vector<int> numbers;
  std::map<NodeId, std::string> taken;
  try {
    stock::Graph graph = stock::read_graph(context);
    numbers = graph.node_numbers;
    taken = claim(survey_.emplace(std::move(graph)), settings_.backend, options_);
  } catch (const Error& reason) {
    // The app goes on without Pare. In Python, what goes to the context shows only after a failure.
    const std::string message =
        fmt::format("{}{}. LiteRT runs this graph by itself", kPrefix, reason.what());
    context.report_error(&context, "%s", message.c_str());
    std::fprintf(stderr, "%s\n", message.c_str());
    return Status::kOk;
  }
  forget_earlier_writers(context, survey_->graph());
  report_.record(&context, survey_->graph(), taken);

  std::vector<int> claimed;
  nodes_by_number_.clear();
  for (const auto& [id, backend] : taken) {
    claimed.push_back(numbers[id]);
    nodes_by_number_[numbers[id]] = id;
  }
  const stock::Registration registration = {.init = make_kernel,
                                            .free = free_kernel,
                                            .prepare = call_kernel<&PartKernel::prepare>,
                                            .invoke = call_kernel<&PartKernel::run>,
                                            .custom_name = "Pare",
                                            .version = 1};
  const Status status =
      context.replace_nodes(&context, registration, stock::make_list(claimed).get(), &delegate_);
  survey_.reset();
  return status;
}

std::unique_ptr<PartKernel> Plugin::kernel_for(const stock::Partition& partition) const {
  std::vector<NodeId> nodes;
  for (const int number : partition.nodes->items()) nodes.push_back(nodes_by_number_.at(number));
  return std::make_unique<PartKernel>(survey_.value(), std::move(nodes), partition.outputs->items(),
                                      options_);
}

}  // namespace
}  // namespace pare::plugin

using pare::plugin::Plugin;

pare::stock::Delegate* tflite_plugin_create_delegate(const char* const* keys,
                                                     const char* const* values, size_t count,
                                                     void (*report_error)(const char*)) {
  try {
    pare::require(count == 0 || (keys && values), "the options are NULL");
    return &(new Plugin(pare::plugin::Settings::parse({keys, count}, {values, count})))->delegate();
  } catch (const std::exception& error) {
    const std::string message = pare::plugin::kPrefix + std::string(error.what());
    // Stock's own loader for C and C++ passes no function.
    if (report_error) {
      report_error(message.c_str());
    } else {
      std::fprintf(stderr, "%s\n", message.c_str());
    }
    return nullptr;
  }
}

void tflite_plugin_destroy_delegate(pare::stock::Delegate* delegate) {
  if (delegate) delete &Plugin::of(*delegate);
}
