#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <typeindex>
#include <vector>

namespace pare {

// What backends work out from weights, such as packed copies.
class WeightCache {
 public:
  using Key = std::vector<int64_t>;

  // The T for a key, which `make` gives if there is none yet.
  template <typename T, typename Make>
  std::shared_ptr<T> get(const Key& key, const Make& make) {
    std::shared_ptr<void>& entry = entries_[typeid(T)][key];
    if (!entry) entry = std::make_shared<T>(make());
    return std::static_pointer_cast<T>(entry);
  }

 private:
  std::map<std::type_index, std::map<Key, std::shared_ptr<void>>> entries_;
};

}  // namespace pare
