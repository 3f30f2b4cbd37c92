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

// CRC-32C, in the rotated form that tables and checkpoints store.
uint32_t masked_checksum(const Buffer& bytes);

}  // namespace pare
