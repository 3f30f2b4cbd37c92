#pragma once

#include <map>
#include <string>

#include "runtime/base/array.h"

namespace pare {

// A NumPy .npy file in either order and either byte order. Nothing is copied until it is asked for,
// so the whole may be larger than a tensor can be.
class NpyFile {
 public:
  explicit NpyFile(const Buffer& file);
  // An IDX file, as MNIST has them, is the same thing under another header.
  static NpyFile from_idx(const Buffer& file);

  // What the start of an .npy or IDX file says.
  struct Header {
    DataType type;
    Shape shape;
    size_t file_bytes;
  };
  static Header read_header(const Buffer& lead);

  static bool is_npy(const Buffer& file);
  static bool is_idx(const Buffer& file);

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }

  Array all() const;
  // The values at one index of the first axis, without that axis.
  Array row(int64_t index) const;

 private:
  NpyFile() = default;
  // Both return the place where the data starts.
  size_t parse_npy_header(const Buffer& file);
  size_t parse_idx_header(const Buffer& file);
  size_t data_bytes() const;
  size_t element_bytes() const {
    return type_ == DataType::kString ? letters_ * letter_bytes_ : size_of(type_);
  }
  Array read_strings(const Array& places) const;
  Array read(const Shape& region, size_t first_axis, int64_t start) const;

  DataType type_ = DataType::kFloat32;
  Shape shape_;
  // Strings are padded with zeros to one length, in bytes or in UTF-32.
  size_t letters_ = 0;
  size_t letter_bytes_ = 1;
  bool big_endian_ = false;
  bool column_major_ = false;
  Buffer data_;
};

// Errors name the file.
Array load_npy(const std::string& path);
void save_npy(const Array& array, const std::string& path);
void save_npz(const std::map<std::string, Array>& arrays, const std::string& path);

}  // namespace pare
