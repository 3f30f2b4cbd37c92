#pragma once

#include <map>
#include <optional>
#include <string>

#include "runtime/model/model.h"

namespace pare {

// The custom ops that stock LiteRT has built in.
inline constexpr std::string_view kDetectionPostProcess = "TFLite_Detection_PostProcess";
inline constexpr std::string_view kAudioSpectrogram = "AudioSpectrogram";
inline constexpr std::string_view kMfcc = "Mfcc";

// The numbers and booleans in a custom op's options, which are a flexbuffer map.
class CustomOptions {
 public:
  explicit CustomOptions(const Node& node);

  // These fail for a missing key that has no fallback.
  float real(const std::string& key) const;
  int32_t integer(const std::string& key, std::optional<int32_t> fallback = std::nullopt) const;

 private:
  std::map<std::string, double> numbers_;
};

}  // namespace pare
