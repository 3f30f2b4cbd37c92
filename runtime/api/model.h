#pragma once

#include <map>
#include <mutex>

#include "runtime/api/boundary.h"

struct PareModel {
 public:
  struct Entry {
    int32_t graph = 0;
    std::vector<PareEnd> inputs;
    std::vector<PareEnd> outputs;

    // That of a signature, or of the main graph for a null key. Its names point into `model`.
    static Entry of(const pare::Model& model, const char* key);
  };

  explicit PareModel(const pare::Buffer& file);

  // These are made when they are first asked for, which few programs do.
  const Entry& entry(const char* key) const;
  const PareTensor& tensor(size_t graph, size_t index) const;

  const std::shared_ptr<const pare::Model> model;

 private:
  struct DeclaredTensor {
    pare::Value value;
    PareTensor handle;
  };

  mutable std::mutex mutex_;
  mutable std::map<std::optional<std::string>, Entry> entries_;
  mutable std::map<const pare::Tensor*, DeclaredTensor> tensors_;
};
