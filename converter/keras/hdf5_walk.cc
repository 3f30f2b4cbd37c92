// All use of the HDF5 library. It runs in a child process.
#include <hdf5.h>
#include <hdf5_hl.h>

#include <array>
#include <optional>

#include "converter/keras/hdf5.h"
#include "converter/keras/limits.h"
#include "runtime/base/limits.h"

namespace pare::keras {
namespace {

// An empty message stands for a damaged file.
template <typename Result>
Result checked(Result result) {
  require(result >= 0, "");
  return result;
}

class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)

 private:
  hid_t id_;
};

Shape shape_of_space(hid_t space) {
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  const int rank = checked(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
  require(rank <= limits::kRank, "an array has {} axes, over the limit of {}", rank, limits::kRank);
  Shape shape;
  for (int axis = 0; axis < rank; ++axis)
    shape.push_back(to_dimension(static_cast<int64_t>(sizes[axis])));
  return H5Sget_simple_extent_type(space) == H5S_NULL ? Shape{0} : shape;
}

std::optional<DataType> type_of_numbers(hid_t type) {
  using enum DataType;
  const size_t size = H5Tget_size(type);
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_OPAQUE && size == 2) return kBFloat16;  // as Keras stores it
  if (kind == H5T_INTEGER && size == 1 && H5Tget_sign(type) == H5T_SGN_NONE) return kUInt8;
  for (const DataType known : {kFloat16, kFloat32, kFloat64, kInt8, kInt16, kInt32, kInt64}) {
    if (size_of(known) == size && kind == (is_float(known) ? H5T_FLOAT : H5T_INTEGER)) return known;
  }
  return std::nullopt;
}

class Walk {
 public:
  std::string run(const Buffer& bytes) && {
    try {
      H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
      H5PLset_loading_state(0);  // or a file could name a filter, and have a library loaded
      const Handle file(
          H5LTopen_file_image(const_cast<std::byte*>(bytes.data()), bytes.size(),
                              H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE));
      add_attributes(Handle(H5Gopen2(file, "/", H5P_DEFAULT)), "");
      checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, note_link, &links_));
      require(links_.size() <= kMostHdf5Links, "it has more than the limit of {} groups and arrays",
              kMostHdf5Links);
      for (const auto& [path, is_hard] : links_) add_object(file, path, is_hard);
      begin(Hdf5Record::kEnd, "");
    } catch (const Error& error) {
      records_.clear();
      begin(Hdf5Record::kProblem, error.what());
    }
    return std::move(records_);
  }

 private:
  using Links = std::vector<std::pair<std::string, bool>>;

  static herr_t note_link(hid_t, const char* path, const H5L_info_t* link, void* target) {
    Links& links = *static_cast<Links*>(target);
    links.emplace_back(path, link->type == H5L_TYPE_HARD);
    return links.size() > kMostHdf5Links ? 1 : 0;
  }

  static herr_t note_attribute(hid_t, const char* name, const H5A_info_t*, void* target) {
    static_cast<std::vector<std::string>*>(target)->emplace_back(name);
    return 0;
  }

  void put(int64_t number) {
    records_.append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  void put(std::string_view text) {
    put(std::ssize(text));
    records_ += text;
  }
  template <typename T>
  void put(const std::vector<T>& items) {
    put(std::ssize(items));
    for (const T& item : items) put(item);
  }
  void begin(Hdf5Record kind, std::string_view path) {
    put(static_cast<int64_t>(kind));
    put(path);
  }

  // Arrays may share bytes, or be compressed, so the file's size does not bound theirs.
  void spend(size_t bytes) {
    require(bytes <= budget_, "its weights are over the limit of 2 GiB that a .tflite file has");
    budget_ -= bytes;
  }

  // `read` fills memory with values of the type that it is given.
  template <typename Read>
  std::vector<std::string> read_texts(hid_t type, const Shape& shape, const Read& read) {
    const size_t count = element_count(shape);
    const size_t width = H5Tget_size(type);
    spend(count * (width + sizeof(std::string)));
    std::vector<std::string> texts;
    if (checked(H5Tis_variable_str(type)) > 0) {
      std::vector<char*> pointers(count);
      if (count > 0) checked(read(type, pointers.data()));
      for (const char* text : pointers) spend(texts.emplace_back(text ? text : "").size());
      return texts;
    }
    std::string letters(count * width, 0);
    checked(read(type, letters.data()));
    for (size_t i = 0; i < count; ++i) texts.emplace_back(letters.substr(i * width, width).c_str());
    return texts;
  }

  void add_attributes(hid_t object, const std::string& path) {
    std::vector<std::string> names;
    checked(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note_attribute, &names));
    for (const std::string& name : names) {
      const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
      const Handle type(H5Aget_type(attribute));
      const auto read = [&](hid_t as, void* target) { return H5Aread(attribute, as, target); };
      const bool is_text = H5Tget_class(type) == H5T_STRING;
      const std::vector<std::string> texts =
          is_text ? read_texts(type, shape_of_space(Handle(H5Aget_space(attribute))), read)
                  : std::vector<std::string>();
      begin(Hdf5Record::kAttribute, path + "@" + name);
      put(texts);
    }
  }

  void add_array(hid_t array, const std::string& path) {
    const Handle layout(H5Dget_create_plist(array));
    require(H5Pget_external_count(layout) == 0 && H5Pget_layout(layout) != H5D_VIRTUAL,
            "the values of '{}' are in another file, which Pare does not open. Save the model "
            "again with Keras",
            path);
    const Handle stored(H5Dget_type(array));
    const Shape shape = shape_of_space(Handle(H5Dget_space(array)));
    const auto read = [&](hid_t as, void* target) {
      return H5Dread(array, as, H5S_ALL, H5S_ALL, H5P_DEFAULT, target);
    };
    if (H5Tget_class(stored) == H5T_STRING) {
      const std::vector<std::string> texts = read_texts(stored, shape, read);
      begin(Hdf5Record::kStrings, path);
      put(shape);
      return put(texts);
    }
    const std::optional<DataType> type = type_of_numbers(stored);
    if (!type) return;  // a layer that needs it says that it is missing
    spend(byte_count(*type, shape));
    const bool is_swapped = H5Tget_order(stored) == H5T_ORDER_BE;
    const haddr_t offset = H5Dget_offset(array);
    const bool is_in_file = offset != HADDR_UNDEF && !is_swapped;
    begin(is_in_file ? Hdf5Record::kArrayInFile : Hdf5Record::kArrayHere, path);
    put(shape);
    put(static_cast<int64_t>(*type));
    if (is_in_file) return put(static_cast<int64_t>(offset));
    const Handle wanted(H5Tcopy(stored));
    if (is_swapped) checked(H5Tset_order(wanted, H5T_ORDER_LE));
    std::string values(byte_count(*type, shape), 0);
    checked(read(wanted, values.data()));
    put(values);
  }

  void add_object(hid_t file, const std::string& path, bool is_hard) {
    require(is_hard,
            "'{}' in it is a link, which Pare does not follow. Save the model again with Keras",
            path);
    if (path.starts_with("optimizer/") || path.starts_with("optimizer_weights/")) return;
    const Handle object(H5Oopen(file, path.c_str(), H5P_DEFAULT));
    if (H5Iget_type(object) == H5I_DATASET) add_array(object, path);
    if (H5Iget_type(object) == H5I_GROUP) add_attributes(object, path);
  }

  Links links_;
  std::string records_;
  size_t budget_ = limits::kModelBytes;
};

}  // namespace

std::string describe_hdf5(const Buffer& file) { return Walk().run(file); }

}  // namespace pare::keras
