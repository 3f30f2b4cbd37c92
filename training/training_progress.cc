#include "training/training_progress.h"

#include <algorithm>

#include "runtime/base/log.h"

namespace pare {

std::vector<std::span<std::byte>> state_of(TrainingProgress& progress, Parameters& parameters) {
  std::vector<std::span<std::byte>> parts;
  const auto add = [&](auto values) { parts.push_back(std::as_writable_bytes(values)); };
  for (int32_t* count :
       {&progress.step, &progress.steps_taken, &progress.steps_since_point, &progress.best_step})
    add(std::span(count, 1));
  for (double* loss : {&progress.first_loss, &progress.loss_since_point, &progress.best_loss})
    add(std::span(loss, 1));
  add(std::span(progress.best));
  std::ranges::copy(parameters.state(), std::back_inserter(parts));
  add(std::span(progress.curve));
  return parts;
}

void SavedTraining::load() const {
  const std::optional<Buffer> saved = file_.read();
  if (!saved) return;
  std::string_view body = saved->text();
  size_t fixed_bytes = 0;
  for (const auto part : state_of(progress_, parameters_)) fixed_bytes += part.size();
  require(body.size() >= fixed_bytes, "{} does not fit the model. Move it away", file_.path());
  progress_.curve.resize((body.size() - fixed_bytes) / sizeof(TrainingPoint));
  for (const auto part : state_of(progress_, parameters_)) {
    copy_bytes(part.data(), body.data(), part.size());
    body.remove_prefix(part.size());
  }
  log_info("resuming after step {} from {}", progress_.step, file_.path());
}

void SavedTraining::save() const {
  if (file_.path().empty()) return;
  std::string body;
  for (const auto part : state_of(progress_, parameters_))
    body.append(reinterpret_cast<const char*>(part.data()), part.size());
  file_.write(body);
}

void SavedTraining::save_if_due() {
  constexpr double kShortestIntervalMs = 1000;
  constexpr double kIntervalPerSave = 100;
  const double start = watch_.milliseconds();
  if (start < due_at_) return;
  save();
  due_at_ =
      start + std::max(kShortestIntervalMs, kIntervalPerSave * (watch_.milliseconds() - start));
}

}  // namespace pare
