// The typed entry points. Each only packs its arguments for a Dispatcher.

#include <array>

#include <llvm/ADT/SmallString.h>
#include <nlohmann/json.hpp>

#include "codegen/copy/op.hpp"
#include "codegen/custom/op.hpp"
#include "codegen/fill/op.hpp"
#include "codegen/fill/patterns.hpp"
#include "codegen/gemm/op.hpp"
#include "codegen/gemm/operands.hpp"
#include "codegen/moe/op.hpp"
#include "codegen/moe/operands.hpp"
#include "codegen/quantize/op.hpp"
#include "codegen/scan/op.hpp"
#include "codegen/sort/op.hpp"
#include "runtime/state.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit {
namespace {

/// A problem's fields as bytes.
class Key {
 public:
  template <class... Fields>
  explicit Key(const Fields&... fields) {
    append(fields...);
  }

  template <class... Fields>
  void append(const Fields&... fields) {
    (add(fields), ...);
  }

  std::string_view view() const { return {bytes_.data(), bytes_.size()}; }

 private:
  template <class T>
  void add(const std::optional<T>& field) {
    add(field.has_value());
    if (field) add(*field);
  }

  template <class T>
  void add(const T& field) {
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      const std::string_view text = field;
      add(text.size());
      bytes_.append(text.begin(), text.end());
    } else {
      bytes_.append({reinterpret_cast<const char*>(&field), sizeof(field)});
    }
  }

  llvm::SmallString<256> bytes_;
};

Key key_of(const Gemm& p) {
  Key key("gemm", p.n, p.k, p.dtype, gemm::out_dtype_of(p), p.a_major, p.b_major, p.sm_budget,
          p.b_dtype.value_or(p.dtype), p.scaling, p.epilogue, p.grouping, p.groups, p.split_k);
  for (const auto& [name, kind, dtype] : p.operands) key.append(name, kind, dtype);
  return key;
}

Key key_of(const Copy& p) { return Key("copy", p.dtype, p.out_dtype.value_or(p.dtype)); }

Key key_of(const Scan& p) {
  return Key("scan", p.dtype, p.out_dtype, p.accumulator, p.combine, p.body, p.split);
}

Key key_of(const Sort& p) { return Key("sort", p.dtype, p.value_dtype, p.descending, p.max_key); }

Key key_of(const Fill& p) { return Key("fill", p.dtype, p.pattern.index()); }

Key key_of(const Quantize& p) { return Key("quantize", p.dtype, p.scaling); }

Key key_of(const Moe& p) {
  return Key("moe", p.hidden, p.intermediate, p.experts, p.top_k, p.dtype, p.weight_dtype,
             p.activation);
}

using fill::operands_of;
using gemm::operands_of;
using moe::operands_of;

std::array<Operand, 4> operands_of(const ScanArgs& args) {
  return {{{"in", args.in},
           {"out", args.out},
           optional_operand("initial", args.initial),
           {"workspace", args.workspace}}};
}

std::array<Operand, 6> operands_of(const SortArgs& args) {
  return {{{"keys", args.keys},
           {"out_keys", args.out_keys},
           {"values", args.values},
           {"out_values", args.out_values},
           {"starts", args.starts},
           {"workspace", args.workspace}}};
}

std::array<Operand, 3> operands_of(const QuantizeArgs& args) {
  return {{{"in", args.in}, {"out", args.out}, {"scales", args.scales}}};
}

Operands operands_of(Operands operands) { return operands; }

std::array<Operand, 2> operands_of(const CopyArgs& args) {
  return {{{"src", args.src}, {"dst", args.dst}}};
}

}  // namespace

template <class Args>
void Plan<Args>::prepare(Range sizes) const {
  dispatcher_->prepare(sizes);
}

template <class Args>
void Plan<Args>::run(const Args& args, Stream stream, const LaunchOptions& options) const {
  dispatcher_->run(operands_of(args), stream, options);
}

template <class Args>
int64_t Plan<Args>::workspace_bytes(const Args& args) const {
  return dispatcher_->workspace_bytes(operands_of(args));
}

template <class Typed>
Plan<typename Typed::Args> Runtime::plan(const Typed& problem) const {
  if constexpr (std::is_same_v<Typed, Problem>) {
    std::unique_ptr<Op> op = read_op(parse_json(problem.json()));
    const Range sizes = op->sizes();
    return {state_->dispatcher(std::move(op)), sizes};
  } else if constexpr (std::is_same_v<Typed, Custom>) {
    // Its files may have changed since the last plan, which its fields do not show.
    return {state_->dispatcher(make_op(problem)), kEverySize};
  } else {
    const auto make = [&] { return state_->dispatcher(make_op(problem)); };
    return {state_->by_fields.get(key_of(problem).view(), make), kEverySize};
  }
}

template class Plan<Operands>;
template class Plan<GemmArgs>;
template class Plan<CopyArgs>;
template class Plan<ScanArgs>;
template class Plan<SortArgs>;
template class Plan<FillArgs>;
template class Plan<QuantizeArgs>;
template class Plan<MoeArgs>;
template Plan<Operands> Runtime::plan(const Problem&) const;
template Plan<Operands> Runtime::plan(const Custom&) const;
template Plan<GemmArgs> Runtime::plan(const Gemm&) const;
template Plan<CopyArgs> Runtime::plan(const Copy&) const;
template Plan<ScanArgs> Runtime::plan(const Scan&) const;
template Plan<SortArgs> Runtime::plan(const Sort&) const;
template Plan<FillArgs> Runtime::plan(const Fill&) const;
template Plan<QuantizeArgs> Runtime::plan(const Quantize&) const;
template Plan<MoeArgs> Runtime::plan(const Moe&) const;

void Runtime::gemm(const GemmArgs& args, Stream stream, const LaunchOptions& options) const {
  plan(gemm::infer_problem(args)).run(args, stream, options);
}

void Runtime::copy(const Tensor& src, const Tensor& dst, Stream stream,
                   const LaunchOptions& options) const {
  plan(Copy{src.dtype(), dst.dtype()}).run({src, dst}, stream, options);
}

void Runtime::fill(const Tensor& out, const Pattern& pattern, Stream stream,
                   const LaunchOptions& options) const {
  plan(Fill{out.dtype(), pattern}).run({out, pattern}, stream, options);
}

void Runtime::scan(const Scan& problem, const ScanArgs& args, Stream stream,
                   const LaunchOptions& options) const {
  plan(problem).run(args, stream, options);
}

void Runtime::sort(const Sort& problem, const SortArgs& args, Stream stream,
                   const LaunchOptions& options) const {
  plan(problem).run(args, stream, options);
}

void Runtime::quantize(const Quantize& problem, const QuantizeArgs& args, Stream stream,
                       const LaunchOptions& options) const {
  plan(problem).run(args, stream, options);
}

void Runtime::moe(const Moe& problem, const MoeArgs& args, Stream stream,
                  const LaunchOptions& options) const {
  plan(problem).run(args, stream, options);
}

}  // namespace tilejit
