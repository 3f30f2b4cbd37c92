#pragma once

#include <string>
#include <utility>
#include <vector>

#include "runtime/base/buffer.h"

// LevelDB's table format, in which both kinds of checkpoint keep their records.
namespace pare {

bool is_sorted_table(const Buffer& file);

// All keys and values, in order. Verifies each block's checksum.
std::vector<std::pair<std::string, Buffer>> read_sorted_table(const Buffer& file);

// `stored` is a CRC-32C, in the rotated form that tables and checkpoints use.
bool has_checksum(const Buffer& bytes, uint32_t stored);

}  // namespace pare
