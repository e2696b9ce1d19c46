#include "verify/gemm_data.hpp"

#include <algorithm>
#include <cmath>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/gemm/epilogue/formula.hpp"
#include "codegen/ops/gemm/problem/problem.hpp"
#include "verify/packed_weights.hpp"

namespace tilejit::verify {
namespace {

bool has_gate(const Gemm& problem) {
  return gemm::parse_formula(problem.epilogue, problem.operands).is_gated();
}

int64_t bytes_of_weights(const Gemm& problem, int64_t batch) {
  const int64_t of_one =
      problem.b_format.empty()
          ? checked_product(std::array<int64_t, 3>{
                problem.n, problem.k, size_of(problem.b_dtype.value_or(problem.dtype))})
          : packed_bytes(problem.b_format, problem.dtype, problem.n, problem.k);
  return checked_product(
      std::array<int64_t, 3>{problem.grouping == Grouping::none ? batch : problem.groups,
                             has_gate(problem) ? 2 : 1, of_one});
}

/// `count` entries of one dimension, `step` apart, from `first` on.
Tensor slice_of(const Tensor& tensor, int dimension, int64_t first, int64_t count,
                int64_t step = 1) {
  if (tensor.rank() == 0) return tensor;
  std::vector extents(tensor.extents().begin(), tensor.extents().end());
  std::vector strides(tensor.strides().begin(), tensor.strides().end());
  const int64_t offset = first * strides[dimension] * size_of(tensor.dtype());
  extents[dimension] = count;
  strides[dimension] *= step;
  return {static_cast<std::byte*>(tensor.data()) + offset, tensor.dtype(), extents, strides};
}

Tensor with_leading(const Tensor& tensor, size_t rank) {
  return {tensor.data(), tensor.dtype(), tensor.extents().first(rank),
          tensor.strides().first(rank)};
}

/// A batch of one becomes that one.
Tensor unbatched(const Tensor& tensor) {
  if (tensor.rank() < 2 || tensor.extents()[0] != 1) return tensor;
  return {tensor.data(), tensor.dtype(), tensor.extents().subspan(1), tensor.strides().subspan(1)};
}

/// What weights are multiplied by for their products to be near 1, where functions bend.
double magnitude_for(int64_t k) {
  return 1 / std::sqrt(static_cast<double>(std::max<int64_t>(k, 1)));
}

}  // namespace

int GemmData::copies_for_timing(const Gemm& problem, int64_t batch) {
  // However large one copy is, two overlapped readers of it would find it in L2.
  return std::max(copies_to_rotate(bytes_of_weights(problem, batch)), 2);
}

GemmData GemmData::for_timing(const Gemm& problem, int64_t m, int64_t batch) {
  return {problem, m, {.batch = batch}, copies_for_timing(problem, batch)};
}

GemmData::GemmData(Gemm problem, int64_t m, const Arrangement& arrangement, int copies)
    : problem_(std::move(problem)),
      formats_(gemm::formats_of(problem_)),
      m_(m),
      arrangement_(arrangement),
      copies_(copies),
      batch_(problem_.grouping == Grouping::masked ? problem_.groups : arrangement.batch),
      matrices_(problem_.grouping == Grouping::none ? batch_ : problem_.groups),
      is_gated_(has_gate(problem_)) {
  all_.a = add_input(problem_.dtype, batch_, m, problem_.k, problem_.a_major, arrangement.a_offset);
  fill(all_.a, Normal{1});
  add_weights();
  if (formats_.a.is_scaled()) add_scales();
  all_.out = add_other(outputs_, formats_.out.dtype(), batch_, m, problem_.n);
  if (formats_.out.is_scaled()) {
    all_.out_scales =
        add_other(outputs_, DType::f32, batch_, m, ceil_div(problem_.n, formats_.out.block.columns),
                  arrangement.scales);
  }
  if (problem_.grouping != Grouping::masked) {
    for (Tensor* tensor : {&all_.a, &all_.a_scales, &all_.out, &all_.out_scales}) {
      *tensor = unbatched(*tensor);
    }
  }
  for (const EpilogueOperand& operand : problem_.operands) add_operand(operand);
  all_.operands = Operands(operands_.data(), operands_.size());
  if (problem_.grouping != Grouping::none) add_routing();
}

Placement GemmData::placement(DType dtype, int64_t rows, int64_t columns, Major major,
                              bool is_input) const {
  const Fit fit = arrangement_.fit;
  const int64_t length = major == Major::row ? columns : rows;
  const int64_t vector = 16 / size_of(dtype);
  Placement placed = {.major = major, .has_guards = fit != Fit::bare};
  if (fit == Fit::awkward && !is_input) {
    placed.pitch = (length + 1) | 1;
    placed.offset = 1;
  } else if (fit == Fit::awkward || fit == Fit::padded) {
    placed.pitch = round_up(length, vector) + vector;
  } else if (is_input && (formats_.a.is_scaled() || formats_.out.is_scaled())) {
    placed.pitch = round_up(length, vector);
  }
  return placed;
}

Tensor GemmData::add_input(DType dtype, int64_t batch, int64_t rows, int64_t columns, Major major,
                           int64_t offset) {
  Placement placed = placement(dtype, rows, columns, major, true);
  placed.offset = offset;
  return inputs_.emplace_back(dtype, batch, rows, columns, placed).tensor();
}

Tensor GemmData::add_other(std::vector<Matrix>& owner, DType dtype, int64_t batch, int64_t rows,
                           int64_t columns, Major major) const {
  const Placement placed = placement(dtype, rows, columns, major, false);
  return owner.emplace_back(dtype, batch, rows, columns, placed).tensor();
}

void GemmData::add_weights() {
  const int64_t n = problem_.n;
  if (formats_.b.is_packed()) {
    const auto add = [&](uint64_t seed) {
      return add_packed(inputs_, {n, problem_.k, problem_.b_format, problem_.dtype},
                        copies_ * matrices_, seed, magnitude_for(problem_.k),
                        arrangement_.fit != Fit::bare);
    };
    all_.b = add(2);
    if (is_gated_) all_.b_up = add(3);
    return;
  }
  const auto add = [&](int64_t rows) {
    return add_input(problem_.b_dtype.value_or(problem_.dtype), copies_ * matrices_, rows,
                     problem_.k, problem_.b_major);
  };
  if (!is_gated_ || arrangement_.gating == Gating::separate) {
    all_.b = add(n);
    if (is_gated_) all_.b_up = add(n);
  } else {
    const Tensor both = add(2 * n);
    const int64_t step = arrangement_.gating == Gating::interleaved ? 2 : 1;
    all_.b = slice_of(both, 1, 0, n, step);
    all_.b_up = slice_of(both, 1, step == 2 ? 1 : n, n, step);
  }
  const bool is_scaled_here = !formats_.b.is_scaled() && !problem_.epilogue.empty();
  const double stddev = is_scaled_here ? magnitude_for(problem_.k) : 1;
  fill(all_.b, Normal{2, 0, stddev});
  if (is_gated_) fill(all_.b_up, Normal{3, 0, stddev});
}

void GemmData::add_scales() {
  const Scaling scaling = problem_.scaling;
  const auto add = [&](int64_t batch, int64_t rows, Major major, uint64_t seed, double magnitude) {
    // Lone scales are 16 bytes apart, which cuBLASLt needs of each copy.
    const Tensor scales = scaling == Scaling::tensor
                              ? with_leading(add_other(inputs_, DType::f32, batch, 1, 4), 1)
                              : add_other(inputs_, DType::f32, batch, rows,
                                          formats_.b.has_block_scales()
                                              ? ceil_div(problem_.k, formats_.b.block.columns)
                                              : 1,
                                          major);
    fill(scales, Uniform{seed, magnitude / 2, magnitude * 2});
    return scales;
  };
  all_.a_scales = add(scaling == Scaling::tensor ? 1 : batch_, m_, arrangement_.scales, 4, 1);
  const auto add_for_weights = [&](uint64_t seed) {
    return add(copies_ * matrices_, ceil_div(problem_.n, std::max(formats_.b.block.rows, 1)),
               arrangement_.scales == Major::row ? Major::column : Major::row, seed,
               magnitude_for(problem_.k));
  };
  all_.b_scales = add_for_weights(5);
  if (is_gated_) all_.b_up_scales = add_for_weights(6);
}

void GemmData::add_operand(const EpilogueOperand& operand) {
  using enum EpilogueOperand::Kind;
  const DType dtype = gemm::dtype_of(operand, problem_);
  const uint64_t seed = 10 + operands_.size();
  if (operand.kind == scalar && !operand.dtype) {
    operands_.push_back({operand.name, static_cast<double>(seed) / 16});
    return;
  }
  if (operand.kind == matrix && arrangement_.is_in_place && dtype == all_.out.dtype()) {
    operands_.push_back({operand.name, all_.out});
    return;
  }
  const auto add_vectors = [&](int64_t count, int64_t length) {
    const Major major = arrangement_.fit == Fit::awkward ? Major::row : Major::column;
    return with_leading(add_other(inputs_, dtype, count, length, 1, major), 2);
  };
  const Tensor tensor = operand.kind == scalar ? with_leading(add_vectors(matrices_, 1), 1)
                        : operand.kind == row  ? add_vectors(matrices_, problem_.n)
                        : operand.kind == column
                            ? add_vectors(batch_, m_)
                            : add_other(inputs_, dtype, batch_, m_, problem_.n);
  fill(tensor, Normal{seed});
  operands_.push_back({operand.name, unbatched(tensor)});
}

void GemmData::add_routing() {
  const Grouping grouping = problem_.grouping;
  std::vector<int32_t> table(grouping == Grouping::sorted ? problem_.groups + 1 : batch_);
  for (int64_t i = 0; i < std::ssize(table); ++i) {
    table[i] = static_cast<int32_t>(grouping == Grouping::sorted   ? m_ * i / problem_.groups
                                    : grouping == Grouping::masked ? m_
                                                                   : i % problem_.groups);
  }
  routing_ = Buffer(table.size() * sizeof(int32_t));
  (grouping == Grouping::masked ? all_.counts : all_.offsets) =
      Tensor(routing_.data(), DType::i32, {std::ssize(table)});
  route(table);
}

int64_t GemmData::weight_bytes() const { return bytes_of_weights(problem_, batch_); }

GemmArgs GemmData::args(int copy) const {
  GemmArgs args = all_;
  for (Tensor* tensor : {&args.b, &args.b_scales, &args.b_up, &args.b_up_scales}) {
    *tensor = slice_of(*tensor, 0, copy * matrices_, matrices_);
    if (problem_.grouping == Grouping::none) *tensor = unbatched(*tensor);
  }
  return args;
}

void GemmData::route(const std::vector<int32_t>& table) {
  if (table.size() * sizeof(int32_t) != routing_.size()) {
    refuse("the routing has {} entries, which does not suit {} groups", table.size(),
           problem_.groups);
  }
  routing_.upload(table);
  reference_.reset();
}

GemmCall GemmData::call_of(const Plan<GemmArgs>& plan, const LaunchOptions& options) const {
  const int64_t bytes = plan.workspace_bytes(args());
  return [=, workspace = Buffer(bytes)](GemmArgs given) {
    if (bytes > 0) given.workspace = Tensor(workspace.data(), DType::u8, {bytes});
    plan.run(given, Gpu::get().stream, options);
  };
}

double GemmData::microseconds(const GemmCall& call, int replays) const {
  return rotating_microseconds(
      Gpu::get().stream, copies_, [&](int copy) { call(args(copy)); }, replays);
}

std::optional<std::string> GemmData::check(const GemmCall& call) const {
  for (const Matrix& output : outputs_) output.poison();
  if (arrangement_.is_in_place) fill(all_.out, Normal{7});
  if (!reference_) reference_.emplace(problem_, args());
  call(args());
  return reference_->check(args());
}

}  // namespace tilejit::verify
