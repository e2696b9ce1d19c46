#pragma once

// Arrays on the GPU, and a folder of safetensors files to fill them from.

#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "examples/managed.hpp"
#include "tilejit/tilejit.hpp"

/// A packed tensor that owns its memory.
class Array : public tilejit::Tensor {
 public:
  Array() = default;

  Array(tilejit::DType dtype, const tilejit::Coord& shape)
      : Array(allocate(shape.product() * tilejit::size_of(dtype)), dtype, shape) {}

  explicit Array(const std::vector<int32_t>& values)
      : Array(tilejit::DType::i32, {std::ssize(values)}) {
    upload(values);
  }

  template <class T>
  void upload(const std::vector<T>& values) const {
    check(cudaMemcpy(data(), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  }

  template <class T>
  std::vector<T> download(int64_t count) const {
    std::vector<T> values(count);
    check(cudaMemcpy(values.data(), data(), count * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  Array(const std::shared_ptr<void>& memory, tilejit::DType dtype, const tilejit::Coord& shape)
      : Tensor(memory.get(), dtype, shape), memory_(memory) {}

  static std::shared_ptr<void> allocate(int64_t bytes) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes));
    return {memory, cudaFree};
  }

  std::shared_ptr<void> memory_;
};

/// The part of a tensor that has `count` indices of one dimension, from `first`.
inline tilejit::Tensor slice(const tilejit::Tensor& all, int dimension, int64_t first,
                             int64_t count) {
  std::vector<int64_t> extents(all.extents().begin(), all.extents().end());
  extents[dimension] = count;
  const int64_t offset = first * all.strides()[dimension] * tilejit::size_of(all.dtype());
  return {static_cast<std::byte*>(all.data()) + offset, all.dtype(), extents, all.strides()};
}

class Safetensors {
 public:
  /// With no folder, every tensor is random.
  Safetensors(tilejit::Runtime runtime, const std::filesystem::path& folder)
      : runtime_(std::move(runtime)) {
    if (folder.empty()) return;
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      if (file.path().extension() == ".safetensors") read_header(file);
    }
    if (entries_.empty()) throw std::runtime_error(folder.string() + " has no safetensors file");
  }

  bool is_random() const { return entries_.empty(); }
  bool has(const std::string& name) const { return entries_.contains(name); }

  /// Converts the tensor of this name to the dtype of `to`, whose shape it must have.
  void read(const std::string& name, const tilejit::Tensor& to) const {
    using enum tilejit::DType;
    if (is_random()) {
      const uint64_t seed = std::hash<std::string>()(name);
      runtime_.fill(to, to.dtype() == i32 ? tilejit::Pattern(tilejit::Uniform{seed})
                                          : tilejit::Normal{seed, 0, 0.02});
      return;
    }
    if (!has(name)) throw std::runtime_error("the checkpoint has no " + name);
    const auto& [path, start, entry] = entries_.at(name);
    const std::map<std::string, tilejit::DType> dtypes = {
        {"BF16", bf16}, {"F16", f16}, {"F32", f32}, {"I32", i32}};
    if (!dtypes.contains(entry.at("dtype")) ||
        !std::ranges::equal(entry.at("shape").get<std::vector<int64_t>>(), to.extents()))
      throw std::runtime_error(name + " does not fit config.json: it is " + entry.dump());

    const tilejit::Coord shape(to.extents());
    const Array stored(dtypes.at(entry.at("dtype")), shape);
    std::vector<char> bytes(shape.product() * tilejit::size_of(stored.dtype()));
    std::ifstream file(path, std::ios::binary);
    file.seekg(start + entry.at("data_offsets").at(0).get<int64_t>());
    if (!file.read(bytes.data(), std::ssize(bytes)))
      throw std::runtime_error(path.string() + " ends before " + name + " does");
    stored.upload(bytes);
    runtime_.copy(stored, to);
  }

  Array read(const std::string& name, tilejit::DType dtype, const tilejit::Coord& shape) const {
    Array array(dtype, shape);
    read(name, array);
    return array;
  }

 private:
  struct Entry {
    std::filesystem::path path;
    int64_t start;
    nlohmann::json description;
  };

  void read_header(const std::filesystem::path& path) {
    std::ifstream file(path, std::ios::binary);
    uint64_t length = 0;
    file.read(reinterpret_cast<char*>(&length), sizeof length);
    if (!file || length > std::filesystem::file_size(path))
      throw std::runtime_error(path.string() + " is no safetensors file, or is cut short");
    std::string text(length, ' ');
    file.read(text.data(), std::ssize(text));
    const auto header = nlohmann::json::parse(text);
    for (const auto& [name, entry] : header.items())
      entries_[name] = {path, int64_t(sizeof length + length), entry};
  }

  tilejit::Runtime runtime_;
  std::map<std::string, Entry> entries_;
};
