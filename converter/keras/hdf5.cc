#include "converter/keras/hdf5.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace pare::keras {
namespace {

constexpr std::string_view kDamaged =
    "its HDF5 data is damaged or cut short. Copy or save the file again";

[[noreturn]] void run_child(const Buffer& file, int pipe) {
  // A sound file takes well under a second, and a second more for each 20 MB that are compressed.
  const rlim_t seconds = 4 + file.size() / (20 << 20);
  const rlimit time{seconds, seconds};
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CPU, &time);
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(SIGBUS, SIG_DFL);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  try {
    const std::string records = describe_hdf5(file);
    for (std::string_view rest = records; !rest.empty();) {
      const ssize_t written = write(pipe, rest.data(), rest.size());
      if (written <= 0) break;
      rest.remove_prefix(written);
    }
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

// Empty or cut short if the child died.
Buffer records_from_child(const Buffer& file) {
  std::array<int, 2> ends{};
  require(pipe2(ends.data(), O_CLOEXEC) == 0, "cannot open a pipe: {}", std::strerror(errno));
  const pid_t child = fork();
  if (child == 0) run_child(file, ends[1]);
  close(ends[1]);
  std::string records;
  std::vector<char> piece(1 << 16);
  for (ssize_t size = 0; child > 0 && (size = read(ends[0], piece.data(), piece.size())) != 0;) {
    if (size < 0 && errno != EINTR) break;
    records.append(piece.data(), std::max<ssize_t>(size, 0));
  }
  close(ends[0]);
  require(child > 0, "cannot start a process to read it. Close some programs");
  waitpid(child, nullptr, 0);
  return Buffer::adopt(std::move(records));
}

class RecordReader {
 public:
  explicit RecordReader(Buffer records) : records_(std::move(records)) {}

  int64_t number() {
    int64_t value = 0;
    copy_bytes(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  Buffer bytes() { return take(number()); }
  std::string text() { return std::string(bytes().text()); }
  std::vector<std::string> texts() {
    std::vector<std::string> all;
    for (int64_t left = number(); left > 0; --left) all.push_back(text());
    return all;
  }
  Shape shape() {
    Shape sizes;
    for (int64_t left = number(); left > 0; --left) sizes.push_back(to_dimension(number()));
    return sizes;
  }

 private:
  Buffer take(size_t size) {
    require(size <= records_.size() - position_, kDamaged);
    position_ += size;
    return records_.slice(position_ - size, size);
  }

  Buffer records_;
  size_t position_ = 0;
};

Array read_array(RecordReader& reader, Hdf5Record kind, const Buffer& file) {
  Array array{.shape = reader.shape()};
  if (kind == Hdf5Record::kStrings) {
    const std::vector<std::string> texts = reader.texts();
    return Array::of_strings(array.shape,
                             std::vector<std::string_view>(texts.begin(), texts.end()));
  }
  array.type = static_cast<DataType>(reader.number());
  const size_t size = byte_count(array.type, array.shape);
  if (kind == Hdf5Record::kArrayHere) {
    array.data = reader.bytes();
  } else {
    const auto offset = static_cast<size_t>(reader.number());
    require(offset <= file.size() && size <= file.size() - offset, kDamaged);
    array.data = file.slice(offset, size);
  }
  require(array.data.size() == size && array.type != DataType::kString, kDamaged);
  return array;
}

}  // namespace

bool is_hdf5(const Buffer& file) { return file.text().starts_with("\x89HDF\r\n\x1a\n"); }

Hdf5Contents read_hdf5(const Buffer& file) {
  RecordReader reader(records_from_child(file));
  Hdf5Contents contents;
  while (true) {
    const auto kind = static_cast<Hdf5Record>(reader.number());
    std::string path = reader.text();
    if (kind == Hdf5Record::kEnd) return contents;
    if (kind == Hdf5Record::kProblem) fail("{}", path.empty() ? kDamaged : path);
    // Keras 2 on Windows joins names with backslashes.
    std::ranges::replace(path, '\\', '/');
    if (kind == Hdf5Record::kAttribute) {
      contents.attributes[path] = reader.texts();
    } else {
      contents.arrays[path] = read_array(reader, kind, file);
    }
  }
}

}  // namespace pare::keras
