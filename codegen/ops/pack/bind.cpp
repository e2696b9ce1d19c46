#include "codegen/ops/pack/bind.hpp"

#include <algorithm>
#include <limits>

#include <fmt/ranges.h>
#include <llvm/ADT/SmallVector.h>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/codec.hpp"
#include "codegen/base/packing.hpp"
#include "codegen/base/views.hpp"

namespace tilejit::pack {
namespace {

using Extents = llvm::SmallVector<int64_t, 4>;

constexpr int kEndless = std::numeric_limits<int>::max();

bool takes_parts(const Format& format) {
  return format.has_global_scale || format.block == ScaleBlock{};
}

/// Reads the tensors of one call of `pack`.
class Reader {
 public:
  Reader(const Pack& problem, const Format& format, const Call& call)
      : problem_(problem),
        format_(format),
        call_(call),
        convention_(convention_of(problem.checkpoint, format)) {
    const Tensor& out = call.tensor("out");
    if (out.rank() == 2) stack_.push_back(out.extents()[0]);
  }

  StoredFields codes() const {
    if (!convention_.codes_are_grouped)
      return matrix("codes", convention_.codes, format_.element.bits, problem_.n, problem_.k);
    const int group = format_.block.columns;
    const Tensor& tensor = call_.tensor("codes", DType::u8);
    check_shape("codes", tensor,
                {{problem_.n, problem_.k / group, format_.element.bytes_of(group)}});
    StoredFields fields =
        fields_of(tensor, stride_at(tensor, 2), stride_at(tensor, 0), format_.element.bits);
    fields.columns_in_element = 8 / fields.bits;
    fields.columns_in_run = group;
    fields.run_stride = stride_at(tensor, 1);
    return fields;
  }

  StoredFields zero_points() const {
    if (!is_wanted("zero_points", format_.has_zero_points) || !convention_.zero_points) return {};
    return matrix("zero_points", *convention_.zero_points, format_.element.bits, problem_.n,
                  groups());
  }

  StoredScale scale_type() const {
    const DType dtype = call_.tensor("scales").dtype();
    const bool is_fixed = format_.scale == kE8m0 || format_.scale == kE4m3;
    if (dtype == DType::e4m3 && format_.scale == kE4m3) return StoredScale::e4m3;
    if (dtype == DType::u8 && (format_.scale == kE8m0 || format_.scale == kF32))
      return StoredScale::e8m0;
    if (dtype == DType::f32 && !is_fixed) return StoredScale::f32;
    if (dtype == DType::f16 && !is_fixed) return StoredScale::f16;
    if (dtype == DType::bf16 && !is_fixed) return StoredScale::bf16;
    refuse("pack: scales is {}, but those of {} must be {}", name_of(dtype), format_.name,
           format_.scale == kE4m3   ? "e4m3"
           : format_.scale == kE8m0 ? "e8m0, given as u8"
           : format_.scale == kF32  ? "f32, f16, bf16, or e8m0 given as u8"
                                    : "f32, f16 or bf16");
  }

  StoredFields scales() const {
    const DType dtype = call_.tensor("scales").dtype();
    if (format_.block.rows == ScaleBlock::kWhole) return vector("scales", dtype, parts());
    if (!format_.has_block_scales()) return vector("scales", dtype, problem_.n);
    return matrix("scales", {.dtype = dtype, .is_transposed = convention_.scales_are_transposed()},
                  8 * size_of(dtype), ceil_div(problem_.n, format_.block.rows), groups());
  }

  StoredFields global_scales() const {
    if (!is_wanted("global_scales", format_.has_global_scale)) return {};
    return vector("global_scales", DType::f32, parts());
  }

  bool global_scales_divide() const { return convention_.global_scales_divide; }

 private:
  int64_t groups() const {
    return format_.has_block_scales() ? ceil_div(problem_.k, format_.block.columns) : 1;
  }
  int64_t parts() const { return problem_.parts ? problem_.parts->rank() : 1; }

  bool is_wanted(std::string_view name, bool has_them) const {
    if (call_.has(name) && !has_them)
      refuse("pack: {} is given, but the format {} has none", name, format_.name);
    return has_them;
  }

  /// The first shape is the one that a message asks for.
  void check_shape(std::string_view name, const Tensor& tensor,
                   std::initializer_list<Extents> shapes) const {
    const auto stacked = [&](const Extents& shape) {
      Extents all = stack_;
      all.append(shape);
      return all;
    };
    for (const Extents& shape : shapes) {
      if (std::ranges::equal(tensor.extents(), stacked(shape))) return;
    }
    refuse("pack: {} is [{}], but must be [{}] for {} from {} with n = {} and k = {}", name,
           fmt::join(tensor.extents(), ", "), fmt::join(stacked(*shapes.begin()), ", "),
           format_.name, name_of(problem_.checkpoint), problem_.n, problem_.k);
  }

  StoredFields fields_of(const Tensor& tensor, int64_t row_stride, int64_t column_stride,
                         int bits) const {
    const int size = size_of(tensor.dtype());
    return {.data = static_cast<const char*>(tensor.data()),
            .matrix_stride = stack_.empty() ? 0 : stride_at(tensor, tensor.rank() - 1) * size,
            .row_stride = row_stride * size,
            .column_stride = column_stride * size,
            .element_bytes = size,
            .bits = bits,
            .rows_in_element = 1,
            .columns_in_element = 1,
            .is_interleaved = false,
            .columns_in_run = kEndless,
            .run_stride = 0,
            .bias = 0};
  }

  StoredFields matrix(std::string_view name, const StoredMatrix& stored, int bits, int64_t rows,
                      int64_t columns) const {
    const Tensor& tensor = call_.tensor(name, stored.dtype);
    const int in_element = 8 * size_of(stored.dtype) / bits;
    const int down = stored.along == StoredMatrix::rows ? in_element : 1;
    const int across = in_element / down;
    Extents shape = {ceil_div(rows, down), ceil_div(columns, across)};
    if (stored.is_transposed) std::swap(shape[0], shape[1]);
    check_shape(name, tensor, {shape});
    const int row_dimension = stored.is_transposed ? 0 : 1;
    StoredFields fields = fields_of(tensor, stride_at(tensor, row_dimension),
                                    stride_at(tensor, 1 - row_dimension), bits);
    fields.rows_in_element = down;
    fields.columns_in_element = across;
    fields.is_interleaved = stored.is_interleaved;
    for (int i = 0; i < in_element; ++i) fields.bias |= stored.bias << i * bits;
    return fields;
  }

  /// It may be a row, a column or, if it has one number, a scalar.
  StoredFields vector(std::string_view name, DType dtype, int64_t length) const {
    const Tensor& tensor = call_.tensor(name, dtype);
    check_shape(name, tensor,
                {{length}, {length, 1}, {1, length}, length == 1 ? Extents{} : Extents{length}});
    const int inner = tensor.rank() - static_cast<int>(stack_.size());
    const int64_t stride =
        (inner > 0 ? stride_at(tensor, 0) : 0) + (inner > 1 ? stride_at(tensor, 1) : 0);
    return fields_of(tensor, stride, 0, 8 * size_of(dtype));
  }

  const Pack& problem_;
  const Format& format_;
  const Call& call_;
  const Convention& convention_;
  Extents stack_;
};

}  // namespace

void check_problem(const Pack& problem) {
  const Format& format = packed_format("pack: format", problem.format);
  check_packable("pack", format, problem.dtype, problem.n, problem.k);
  convention_of(problem.checkpoint, format);
  if (!problem.parts) return;
  if (!takes_parts(format))
    refuse("pack: parts is given, but {} has no scale for each part", format.name);
  int64_t rows = 0;
  for (const int64_t part : *problem.parts)
    rows += part > 0 && part <= problem.n ? part : problem.n + 1;
  if (rows != problem.n || problem.parts->rank() == 0) {
    refuse("pack: parts is {}, but must be positive numbers of rows that add up to n, {}",
           to_string(*problem.parts), problem.n);
  }
}

void check_problem(const Unpack& problem) {
  check_packable("unpack", packed_format("unpack: format", problem.format), problem.dtype,
                 problem.n, problem.k);
}

PackParams params_of(const Pack& problem, const Call& call) {
  if (call.has("g_idx") || call.has("weight_g_idx"))
    refuse(
        "pack: g_idx is given, but act-order is not supported; leave it out only if it is k / "
        "group");
  call.allow_only({"codes", "scales", "out", "zero_points", "global_scales"});
  const Format& format = packed_format("pack: format", problem.format);
  const Packing packing = packing_of(format, problem.dtype);
  const PackedShape shape = packed_shape(packing, problem.n, problem.k);
  const Tensor& out = call.tensor("out", DType::u8);
  check_packed("pack", "out", out, shape.bytes);
  const Reader read(problem, format, call);
  PackParams params = {.packing = packing,
                       .shape = shape,
                       .n = static_cast<int>(problem.n),
                       .k = static_cast<int>(problem.k),
                       .matrices = extent_at(out, 1),
                       .out = static_cast<char*>(out.data()),
                       .out_stride = stride_at(out, 1),
                       .codes = read.codes(),
                       .zero_points = read.zero_points(),
                       .scale_type = read.scale_type(),
                       .scales = read.scales(),
                       .scale_rows = format.block.rows,
                       .scale_columns = format.has_block_scales() ? format.block.columns : kEndless,
                       .global_scales = read.global_scales(),
                       .global_scales_divide = read.global_scales_divide(),
                       .part_ends = {}};
  static_assert(kMostParts >= kMaxRank);
  const Coord parts = problem.parts.value_or(Coord{problem.n});
  int end = 0;
  for (int i = 0; i < parts.rank(); ++i) params.part_ends[i] = end += static_cast<int>(parts[i]);
  return params;
}

UnpackParams params_of(const Unpack& problem, const Call& call) {
  call.allow_only({"in", "out"});
  const Packing packing =
      packing_of(packed_format("unpack: format", problem.format), problem.dtype);
  const PackedShape shape = packed_shape(packing, problem.n, problem.k);
  const Tensor& in = call.tensor("in", DType::u8);
  const Tensor& out = call.tensor("out", problem.dtype);
  check_packed("unpack", "in", in, shape.bytes);
  Extents wanted(in.extents().begin(), in.extents().end() - 1);
  wanted.append({problem.n, problem.k});
  if (!std::ranges::equal(out.extents(), wanted)) {
    refuse("unpack: out is [{}], but must be [{}]", fmt::join(out.extents(), ", "),
           fmt::join(wanted, ", "));
  }
  return {.packing = packing,
          .shape = shape,
          .n = static_cast<int>(problem.n),
          .k = static_cast<int>(problem.k),
          .matrices = extent_at(in, 1),
          .in = static_cast<const char*>(in.data()),
          .in_stride = stride_at(in, 1),
          .out = static_cast<uint16_t*>(out.data()),
          .out_strides = {stride_at(out, 2), stride_at(out, 1), stride_at(out, 0)}};
}

}  // namespace tilejit::pack
