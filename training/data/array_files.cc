#include "training/data/array_files.h"

#include <algorithm>

#include "runtime/base/text.h"
#include "training/data/sample_files.h"

namespace pare {
namespace {

// Returns the size of the whole file.
size_t require_array(const Buffer& lead, const InputAdapter& adapter) {
  require(
      NpyFile::is_npy(lead) || NpyFile::is_idx(lead),
      "this is not an image, a folder or zip file of them, or an .npy, .npz or IDX file. Unpack "
      "any other archive first");
  const NpyFile::Header header = NpyFile::read_header(lead);
  adapter.require_samples(header.shape);
  return header.file_bytes;
}

MappedArray mapped(const Buffer& file) {
  return {file, NpyFile::is_idx(file) ? NpyFile::from_idx(file) : NpyFile(file)};
}

MappedArray unpack_array(Unpacker unpacker, const InputAdapter& adapter) {
  const size_t bytes = require_array(unpacker.lead(), adapter);
  return mapped(std::move(unpacker).to_disk(bytes));
}

// By the input's name or its name in a signature. ":0" may be added or left out.
const ZipMember& member_for(TensorId input, const Model& model,
                            const std::vector<ZipMember>& members) {
  if (members.size() == 1 && model.main().inputs.size() == 1) return members[0];
  const auto without = [](std::string name, std::string_view end) {
    if (name.ends_with(end)) name.resize(name.size() - end.size());
    return name;
  };
  const std::string& input_name = model.main().tensors[input].name;
  std::vector<std::string> names = {without(input_name, ":0")};
  for (const Signature& signature : model.signatures) {
    for (const NamedTensor& named : signature.inputs)
      if (signature.subgraph == 0 && named.tensor == input) names.push_back(named.name);
  }
  std::vector<std::string> keys;
  for (const ZipMember& member : members) {
    keys.push_back(without(member.name, ".npy"));
    if (std::ranges::count(names, without(keys.back(), ":0")) > 0) return member;
  }
  fail("it has no array for input '{}', only {}. Name each array after its input", input_name,
       join(keys, ", ", 8));
}

}  // namespace

MappedArray open_array(const Buffer& file, const InputAdapter& adapter) {
  if (is_gzip(file)) return unpack_array(Unpacker::of_gzip(file), adapter);
  require_array(file, adapter);
  return mapped(file);
}

bool is_npz(const std::vector<ZipMember>& members) {
  const auto is_array = [](const std::string& name) { return name.ends_with(".npy"); };
  return std::ranges::any_of(members, is_array, &ZipMember::name) &&
         std::ranges::none_of(members, has_sample_extension, &ZipMember::name);
}

std::vector<MappedArray> open_npz(const std::vector<ZipMember>& members, const Model& model,
                                  const std::vector<InputAdapter>& adapters) {
  std::vector<MappedArray> arrays;
  for (size_t i = 0; i < adapters.size(); ++i) {
    const ZipMember& member = member_for(model.main().inputs[i], model, members);
    arrays.push_back(
        with_context(member.name, [&] { return unpack_array(Unpacker::of(member), adapters[i]); }));
    require(arrays[i].rows.shape()[0] == arrays[0].rows.shape()[0],
            "its arrays hold {} and {} samples. Give each input the same number",
            arrays[0].rows.shape()[0], arrays[i].rows.shape()[0]);
  }
  return arrays;
}

}  // namespace pare
