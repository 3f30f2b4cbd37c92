// Standard metadata, its attached files, class names and sound.
#include "graph/metadata/attached_files.h"
#include "graph/metadata/ends.h"
#include "runtime/model/reader.h"
#include "tests/fuzz/targets.h"
#include "training/data/class_names.h"
#include "training/data/described_outputs.h"
#include "training/data/preprocessing.h"
#include "training/data/wav.h"

namespace pare::fuzz {
namespace {

using namespace std::string_literals;

constexpr const char* kEntryName = "TFLITE_METADATA";

// Its metadata has every field of the standard.
Model classifier() {
  static const Model kModel =
      read_tflite(Buffer::adopt(recorded_files("*/classifier.tflite").at(0)));
  return kModel;
}

void change_metadata(const Buffer& entry) {
  Model source = classifier();
  source.set_metadata(kEntryName, entry);
  Preprocessing().completed_from(source);
  class_names_of(source, 0);
  Model model = source;
  complete_metadata(model);
  set_class_names(model, {"a", "b", "c"}, std::nullopt);
  Preprocessing{.range = ValueRange(0, 1)}.store_in(model);
  Tensor& input = model.main().tensors[model.main().inputs[0]];
  input.type = DataType::kInt8;
  input.quantization = Quantization::per_tensor(0.5F, 3);
  mend_value_bounds(model, source);
}

std::vector<std::string> metadata_seeds() {
  std::vector<std::string> seeds = recorded_files("*/stereo.tflitemeta");
  seeds.emplace_back(classifier().find_metadata(kEntryName)->text());
  return seeds;
}

void repack_files(const Buffer& archive) {
  Model model = classifier();
  model.archive = archive;
  class_names_of(model, 0);
  set_attached_files(model, attached_files(model));
}

std::vector<std::string> class_name_seeds() {
  return {"cat\ncaf\xc3\xa9\n\xe7\x8c\xab\n", "1,\"a, \"\"b\"\"\",,\r\n0,c,,\r\n2,d,,\r\n",
          "\xef\xbb\xbf"
          "0 cat\n1 dog\n"};
}

std::string chunk(const std::string& name, const std::string& data) {
  return name + std::string(Buffer::adopt(std::vector{static_cast<uint32_t>(data.size())}).text()) +
         data;
}

std::string wav(uint16_t form, uint16_t channels, uint16_t bits) {
  constexpr uint16_t kRate = 1000;
  const auto frame = static_cast<uint16_t>(channels * bits / 8);
  const std::vector<uint16_t> format = {
      form, channels, kRate, 0, static_cast<uint16_t>(kRate * frame), 0, frame, bits};
  return chunk("RIFF", "WAVE" + chunk("fmt ", std::string(Buffer::adopt(format).text())) +
                           chunk("LIST", "INFO" + chunk("ISFT", "abc\0"s)) +
                           chunk("data", std::string(24, 1)));
}

std::vector<std::string> wav_seeds() {
  return {wav(1, 1, 16), wav(1, 2, 24), wav(3, 2, 32), wav(7, 1, 8)};
}

}  // namespace

std::vector<Target> app_targets() {
  return {{"metadata", change_metadata, metadata_seeds},
          {"attached_files", repack_files,
           [] { return std::vector{std::string(classifier().archive.text())}; }},
          {"class_names", parse_class_names, class_name_seeds},
          {"wav", decode_wav, wav_seeds}};
}

}  // namespace pare::fuzz
