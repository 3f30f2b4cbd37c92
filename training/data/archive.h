#pragma once

#include <string>
#include <vector>

#include "runtime/base/buffer.h"

// Compressed files. They are unpacked into a nameless temporary file, which is mapped, so a data
// set may be larger than memory and can still be read in any order.
namespace pare {

// The pages of a mapped file are released as they are read. That would wipe other memory.
enum class Backing { kMemory, kMappedFile };

// The contents of a gzip file. Any other file is returned as it is.
Buffer gunzip(const Buffer& file, Backing backing = Backing::kMemory);

struct ZipMember {
  std::string name;
  Buffer stored;
  bool deflated = false;
  uint32_t checksum = 0;

  // Fails if the checksum does not match.
  Buffer contents(Backing backing = Backing::kMemory) const;
};

bool is_zip(const Buffer& file);
// The members of a zip file, such as an .npz file. Zip64 is understood.
std::vector<ZipMember> list_zip(const Buffer& file);

}  // namespace pare
