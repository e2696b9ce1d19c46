// Tensor maps from tensors and tiles.

#include "tilejit/tensor_map.hpp"

#include <algorithm>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/views.hpp"
#include "codegen/layout/map_type.hpp"
#include "codegen/layout/tile_engines.hpp"

namespace tilejit {

MapType map_type_of(DType dtype) {
  switch (dtype) {
    case DType::i32:
      return MapType::i32;
    case DType::i64:
      return MapType::i64;
    case DType::f16:
      return MapType::f16;
    case DType::f32:
      return MapType::f32;
    case DType::f64:
      return MapType::f64;
    case DType::bf16:
      return MapType::bf16;
    default:
      break;
  }
  const auto type = std::ranges::find(kMapTypes, size_of(dtype), &MapTypeFacts::size);
  if (type == kMapTypes.end()) {
    refuse("tensor map: the dtype is {}, but TMA moves elements of up to 8 bytes", name_of(dtype));
  }
  return static_cast<MapType>(type - kMapTypes.begin());
}

TensorMapSpec tensor_map(const Tensor& tensor, const Coord& box, int swizzle) {
  const int rank = tensor.rank();
  if (rank < 1 || rank > kMaxMapRank || box.rank() != rank) {
    refuse("tensor map: the tensor has rank {} and the box {}, but they need one rank, 1 to {}",
           rank, box.rank(), kMaxMapRank);
  }
  if (tensor.extents().back() > 1 && tensor.strides().back() != 1) {
    refuse("tensor map: the tensor is {}, but its last stride must be 1; permute it",
           describe(tensor));
  }
  TensorMapSpec map = {.dtype = map_type_of(tensor.dtype()),
                       .rank = rank,
                       .address = tensor.data(),
                       .swizzle = swizzle};
  std::ranges::reverse_copy(tensor.extents(), map.dims.begin());
  std::ranges::reverse_copy(box, map.box.begin());
  const int size = size_of(tensor.dtype());
  for (int i = 1; i < rank; ++i) {
    // The stride of a dimension of extent 1 is never used, so it is given one that is valid in
    // every mode.
    map.strides[i - 1] =
        map.dims[i] == 1 ? 32 : checked_multiply(tensor.strides()[rank - 1 - i], size);
  }
  return map;
}

TensorMapSpec tensor_map(const Tensor& tensor, const TmaBox& box) {
  std::array<int64_t, kMaxRank> extents = {1, 1, 1, 1, 1, 1, box.lines, box.width};
  const Tensor in_order = box.major == Major::row ? tensor : tensor.transposed();
  return tensor_map(in_order, Coord(std::span(extents).last(tensor.rank())), box.swizzle);
}

TensorMapSpec tensor_map(const Tensor& tensor, const SharedTile& tile) {
  if (tensor.dtype() != tile.dtype() || tensor.rank() < 2) {
    refuse("tensor map: the tensor is {} of rank {}, but the tile needs {} of rank 2 or more",
           name_of(tensor.dtype()), tensor.rank(), name_of(tile.dtype()));
  }
  return tensor_map(tensor, tma_box(tile));
}

}  // namespace tilejit
