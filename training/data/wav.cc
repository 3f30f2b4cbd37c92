// WAV files, which libsndfile reads.
#include "training/data/wav.h"

#include <sndfile.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <mutex>

#include "runtime/base/error.h"

namespace pare {
namespace {

// Over an hour of 16 kHz mono, and 256 MiB as floats.
constexpr sf_count_t kMostValues = 1 << 26;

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

int bytes_per_value(int format) {
  switch (format & SF_FORMAT_SUBMASK) {
    case SF_FORMAT_PCM_U8:
    case SF_FORMAT_ULAW:
    case SF_FORMAT_ALAW:
      return 1;
    case SF_FORMAT_PCM_16:
      return 2;
    case SF_FORMAT_PCM_24:
      return 3;
    case SF_FORMAT_PCM_32:
    case SF_FORMAT_FLOAT:
      return 4;
    case SF_FORMAT_DOUBLE:
      return 8;
    default:
      fail("this WAV file is compressed. Save it as PCM");
  }
}

// libsndfile takes what there is of a file that was cut short, so ask what its header promised.
void require_whole(SNDFILE* file, const SF_INFO& info) {
  // A program that writes to a pipe cannot know the size, and puts about 2 or 4 GiB.
  constexpr unsigned kLowestPlaceholder = 0x7FFF0000;
  const sf_count_t frame_bytes = sf_count_t{bytes_per_value(info.format)} * info.channels;
  SF_CHUNK_INFO chunk = {.id = "data", .id_size = 4};
  const SF_CHUNK_ITERATOR* found = sf_get_chunk_iterator(file, &chunk);
  if (found == nullptr || sf_get_chunk_size(found, &chunk) != SF_ERR_NO_ERROR ||
      chunk.datalen >= kLowestPlaceholder)
    return;
  require(chunk.datalen / frame_bytes <= info.frames,
          "this WAV file is cut short, with {} of its {} samples. Copy or save it again",
          info.frames, chunk.datalen / frame_bytes);
}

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
  Reader reader{file.text()};
  SF_VIRTUAL_IO calls{Reader::length, Reader::seek, Reader::read, nullptr, Reader::tell};
  SF_INFO info{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> sound(nullptr, sf_close);
  {
    // Opening keeps its error in a global.
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    sound.reset(sf_open_virtual(&calls, SFM_READ, &info, &reader));
    if (!sound)
      fail("this WAV file is damaged or cut short ({}). Copy or save it again",
           sf_strerror(nullptr));
  }
  require_whole(sound.get(), info);
  require(info.frames > 0, "this WAV file holds no sound. Record or save it again");
  require(info.frames <= kMostValues / info.channels,
          "it has over {} samples in all its channels. Cut it into clips", kMostValues);
  std::vector<float> values(info.frames * info.channels);
  require(sf_readf_float(sound.get(), values.data(), info.frames) == info.frames,
          "this WAV file is cut short. Copy or save it again");
  require_full_scale_of_one(values);
  return {info.samplerate, info.channels, std::move(values)};
}

}  // namespace pare
