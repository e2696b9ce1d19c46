// The typed entry points. Each only packs its arguments for a Dispatcher.

#include <array>

#include <llvm/ADT/SmallString.h>
#include <nlohmann/json.hpp>

#include "codegen/copy/op.hpp"
#include "codegen/custom/op.hpp"
#include "codegen/gemm/op.hpp"
#include "codegen/gemm/operands.hpp"
#include "runtime/state.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit {
namespace {

/// A problem's fields as bytes.
class Key {
 public:
  template <class... Fields>
  explicit Key(const Fields&... fields) {
    (add(fields), ...);
  }

  std::string_view view() const { return {bytes_.data(), bytes_.size()}; }

 private:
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
  return Key("gemm", p.n, p.k, p.dtype, p.out_dtype.value_or(p.dtype), p.a_major, p.b_major,
             p.sm_budget);
}

Key key_of(const Copy& p) { return Key("copy", p.dtype, p.out_dtype.value_or(p.dtype)); }

Operands operands_of(Operands operands) { return operands; }

std::array<Operand, 3> operands_of(const GemmArgs& args) {
  return {{{"a", args.a}, {"b", args.b}, {"out", args.out}}};
}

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
template Plan<Operands> Runtime::plan(const Problem&) const;
template Plan<Operands> Runtime::plan(const Custom&) const;
template Plan<GemmArgs> Runtime::plan(const Gemm&) const;
template Plan<CopyArgs> Runtime::plan(const Copy&) const;

void Runtime::gemm(const GemmArgs& args, Stream stream, const LaunchOptions& options) const {
  plan(gemm::infer_problem(args)).run(args, stream, options);
}

void Runtime::copy(const Tensor& src, const Tensor& dst, Stream stream,
                   const LaunchOptions& options) const {
  plan(Copy{src.dtype(), dst.dtype()}).run({src, dst}, stream, options);
}

}  // namespace tilejit
