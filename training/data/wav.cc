// WAV files, which libsndfile reads.
#include "training/data/wav.h"

#include <sndfile.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <mutex>

#include "runtime/base/error.h"
#include "training/data/bytes.h"

namespace pare {
namespace {

// Over an hour of 16 kHz mono, and 256 MiB as floats.
constexpr sf_count_t kMostValues = 1 << 26;
constexpr const char* kTooLong = "it has over {} samples in all its channels. Cut it into clips";

// Lets libsndfile read a buffer as it would a file.
struct Reader {
  std::string_view bytes;
  sf_count_t position = 0;

  static Reader& of(void* stream) { return *static_cast<Reader*>(stream); }
  static sf_count_t length(void* stream) { return std::ssize(of(stream).bytes); }
  static sf_count_t tell(void* stream) { return of(stream).position; }

  static sf_count_t seek(sf_count_t offset, int origin, void* stream) {
    const sf_count_t from = origin == SEEK_SET   ? 0
                            : origin == SEEK_CUR ? tell(stream)
                                                 : length(stream);
    return of(stream).position = from + std::clamp(offset, -from, length(stream) - from);
  }

  static sf_count_t read(void* target, sf_count_t wanted, void* stream) {
    const std::string_view part = of(stream).bytes.substr(tell(stream), wanted);
    copy_bytes(target, part.data(), part.size());
    of(stream).position += std::ssize(part);
    return std::ssize(part);
  }
};

// The chunks that hold the sound. libsndfile gets no others, since a damaged one can keep it in a
// loop, and it takes a file that was cut short without a word.
class Chunks {
 public:
  explicit Chunks(const Buffer& file)
      : file_(file),
        order_(file.text().starts_with("RIFX") ? std::endian::big : std::endian::little) {
    for (size_t at = kFirstChunkAt; format_.is_null() || data_.is_null();) {
      require(at + kChunkHeaderBytes <= file.size(),
              "this WAV file is damaged or cut short, before its sound. Copy or save it again");
      at = read_chunk(at);
    }
  }

  // Integers, floats, A-law, mu-law, and the extensible header that wraps these.
  bool is_plain() const {
    constexpr auto kPlainCodes = std::to_array<uint16_t>({1, 3, 6, 7, 0xFFFE});
    return std::ranges::count(kPlainCodes, read_field<uint16_t>(format_, 0, order_)) > 0;
  }

  std::string as_file() const {
    require(data_.size() <= kMostValues * sizeof(double), kTooLong, kMostValues);
    return chunk(order_ == std::endian::big ? "RIFX" : "RIFF",
                 "WAVE" + chunk("fmt ", format_.text()) + chunk("data", data_.text()));
  }

 private:
  static constexpr size_t kFirstChunkAt = 12;
  static constexpr size_t kNameBytes = 4;
  static constexpr size_t kChunkHeaderBytes = 8;

  std::string_view name_at(size_t at) const {
    return file_.text().substr(std::min(at, file_.size()), kNameBytes);
  }

  // Gives the place of the next one.
  size_t read_chunk(size_t at) {
    constexpr size_t kShortestFormat = 16;
    const size_t start = at + kChunkHeaderBytes;
    const size_t rest = file_.size() - start;
    uint64_t size = read_field<uint32_t>(file_, at + kNameBytes, order_);
    if (name_at(at) == "data") {
      size = size_of_data(size, rest);
      require(size <= rest,
              "this WAV file is cut short, with {} of its {} bytes of sound. Copy or save it again",
              rest, size);
      data_ = file_.slice(start, size);
    } else if (name_at(at) == "fmt " && size >= kShortestFormat && size <= rest) {
      format_ = file_.slice(start, size);
    }
    // A chunk of odd size is padded, but some programs forget that.
    const size_t end = start + size;
    return name_at(end) == "data" || name_at(end) == "fmt " ? end : end + size % 2;
  }

  uint64_t size_of_data(uint64_t stated, size_t rest) const {
    // A program that writes to a pipe cannot know the size, and puts about 2 or 4 GiB.
    constexpr uint64_t kLowestPlaceholder = 0x7FFF0000;
    // RF64 has it in its first chunk, after the size of the file.
    constexpr size_t kLongSizeAt = kFirstChunkAt + kChunkHeaderBytes + sizeof(uint64_t);
    if (stated < kLowestPlaceholder) return stated;
    return name_at(kFirstChunkAt) == "ds64" ? read_field<uint64_t>(file_, kLongSizeAt) : rest;
  }

  std::string chunk(std::string name, std::string_view contents) const {
    auto size = std::bit_cast<std::array<char, 4>>(static_cast<uint32_t>(contents.size()));
    if (order_ != std::endian::native) std::ranges::reverse(size);
    name.append(size.data(), size.size()).append(contents).append(contents.size() % 2, '\0');
    return name;
  }

  Buffer file_;
  std::endian order_;
  Buffer format_;
  Buffer data_;
};

void require_full_scale_of_one(const std::vector<float>& values) {
  // A mix may overshoot, but floats that hold 16-bit numbers are thousands of times as large.
  constexpr float kLoudest = 16;
  for (const float value : values) {
    if (!(std::abs(value) <= kLoudest))
      fail("it holds the value {}, and sound runs from -1 to 1. Scale it to that range", value);
  }
}

}  // namespace

bool is_wav(const Buffer& file) {
  constexpr size_t kFormAt = 8;
  const std::string_view text = file.text();
  return (text.starts_with("RIFF") || text.starts_with("RIFX") || text.starts_with("RF64")) &&
         text.size() > kFormAt && text.substr(kFormAt).starts_with("WAVE");
}

Sound decode_wav(const Buffer& file) {
  require(is_wav(file), "this is not a WAV file. Save it as one, in PCM");
  const Chunks chunks(file);
  require(chunks.is_plain(), "this WAV file is compressed. Save it as PCM");
  const std::string plain = chunks.as_file();
  Reader reader{plain};
  SF_VIRTUAL_IO calls{Reader::length, Reader::seek, Reader::read, nullptr, Reader::tell};
  SF_INFO info{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> sound(nullptr, sf_close);
  {
    // Opening keeps its error in a global.
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    sound.reset(sf_open_virtual(&calls, SFM_READ, &info, &reader));
    if (!sound)
      fail("this WAV file has a damaged header ({}). Copy or save it again", sf_strerror(nullptr));
  }
  require(info.frames > 0, "this WAV file holds no sound, or was never closed. Save it again");
  require(info.frames <= kMostValues / info.channels, kTooLong, kMostValues);
  std::vector<float> values(info.frames * info.channels);
  require(sf_readf_float(sound.get(), values.data(), info.frames) == info.frames,
          "this WAV file is cut short. Copy or save it again");
  require_full_scale_of_one(values);
  return {info.samplerate, info.channels, std::move(values)};
}

}  // namespace pare
