#pragma once

#include <memory>
#include <utility>

#include "codegen/base/op.hpp"
#include "codegen/base/schema.hpp"
#include "tilejit/gemm.hpp"

namespace tilejit {

/// The base class of ops. It keeps the op's `Statement`, and writes it as JSON using the op's
/// `Schema`.
template <class Typed>
class StatedOp : public Op {
 public:
  explicit StatedOp(Statement<Typed> statement) : statement_(std::move(statement)) {}

  Json to_json() const final {
    Json object = entry_for(sizes());
    auto fields = writing_to(object);
    Schema<Typed>::Example::list(fields, statement_.example);
    return object;
  }

  Json entry_for(Range sizes) const final { return entry_of(problem(), within_limits(sizes)); }

  Range sizes() const final { return Schema<Typed>::kSizes.empty() ? Range{} : statement_.sizes; }

 protected:
  /// Turns `kEverySize` into the sizes that the op accepts.
  virtual Range within_limits(Range sizes) const { return sizes; }

  const Statement<Typed>& statement() const { return statement_; }
  const Typed& problem() const { return statement_.problem; }
  const auto& example() const { return statement_.example; }

 private:
  Statement<Typed> statement_;
};

/// Checks a problem. `sizes` is what it is warmed, emitted or explained for; calls may have others.
/// Each op declares its own `op_of`.
template <class Typed = Gemm>
std::unique_ptr<Op> make_op(const Typed& problem, Range sizes = {}) {
  return op_of(Statement<Typed>{problem, sizes});
}

}  // namespace tilejit
