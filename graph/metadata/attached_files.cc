#include "graph/metadata/attached_files.h"

#include "runtime/base/archive.h"

namespace pare {

AttachedFiles attached_files(const Model& model) {
  // The largest in use are vocabularies and search indices, of some tens of megabytes.
  constexpr size_t kMostBytes = 256 << 20;
  AttachedFiles files;
  if (model.archive.empty()) return files;
  with_context("its attached files", [&] {
    size_t bytes = 0;
    for (const ZipMember& member : list_zip(model.archive)) {
      const Buffer contents = Unpacker::of(member).to_memory(kMostBytes);
      bytes += contents.size();
      require(bytes <= kMostBytes, "they have over {} MiB. Remove some", kMostBytes >> 20);
      files[member.name] = contents.text();
    }
  });
  return files;
}

void set_attached_files(Model& model, const AttachedFiles& files) {
  // Apps read the files where they lie, and refuse compressed ones.
  model.archive = files.empty() ? Buffer() : Buffer::adopt(make_stored_zip(files));
}

}  // namespace pare
