#pragma once

// Each op lists its problem's fields once, in a `Schema`. Its JSON reader, its JSON writer and the
// key that its plans are found by all come from that list, so they cannot disagree.

#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include <llvm/ADT/SmallString.h>

#include "codegen/base/codec.hpp"

namespace tilejit {

/// An op specialises this for its problem's struct, with these members:
///
///     static constexpr std::string_view kOp = "sort";
///     static void list(auto& fields, auto& problem);
///
/// `list` calls `fields.required` or `fields.optional` for each member, in the order that they are
/// written. It should take the struct apart with a structured binding, which stops compiling when
/// the struct gains a member that the list lacks.
///
/// Tuning records are filed under the JSON that is written, so the order and the defaults of
/// released fields must stay.
template <class Typed>
struct Schema;

/// The members that a schema inherits unless it has its own.
struct SchemaDefaults {
  /// The key of the range of sizes, such as a GEMM's "m", if the kernels depend on a size.
  static constexpr std::string_view kSizes{};

  /// Describes the one call that `explain` and `run` take. It has no bearing on the set of kernels.
  struct Example {
    static void list(auto& /*fields*/, auto& /*example*/) {}
  };
};

/// Everything in a problem's JSON object: the problem, its range of sizes and an example call.
template <class Typed>
struct Statement {
  Typed problem{};
  Range sizes{};
  typename Schema<Typed>::Example example{};
};

/// A problem's fields as bytes, which are much quicker to make than its JSON.
class PlanKey {
 public:
  template <class T>
  void add(const std::optional<T>& value) {
    add(value.has_value());
    if (value) add(*value);
  }

  template <class T>
  void add(const T& value) {
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      const std::string_view text = value;
      add(text.size());
      bytes_.append(text.begin(), text.end());
    } else if constexpr (std::is_scalar_v<T>) {
      bytes_.append({reinterpret_cast<const char*>(&value), sizeof(value)});
    } else if constexpr (std::is_same_v<T, Coord>) {
      add(value.rank());
      for (const int64_t number : value) add(number);
    } else {
      Codec<T>::add_to(*this, value);
    }
  }

  std::string_view view() const { return {bytes_.data(), bytes_.size()}; }

 private:
  llvm::SmallString<256> bytes_;
};

/// Whether a field that has its default value is written all the same.
enum class Written { unless_default, always };

/// What a schema's `list` is given. It calls `visit(key, member, fallback, written)` for each
/// field. `fallback` points to the default value, or is null if there is none.
template <class Visit>
class FieldList {
 public:
  explicit FieldList(Visit visit) : visit_(visit) {}

  template <class T>
  void required(std::string_view key, T& member) {
    visit_(key, member, static_cast<const T*>(nullptr), Written::always);
  }

  /// A `std::optional` that has no default value, and is written only if it is set.
  template <class Optional>
  void optional(std::string_view key, Optional& member) {
    visit_(key, member, static_cast<const typename Optional::value_type*>(nullptr),
           Written::unless_default);
  }

  /// The default may depend on the fields that come before this one.
  template <class T, class Value>
  void optional(std::string_view key, T& member, const Value& fallback,
                Written written = Written::unless_default) {
    visit_(key, member, &fallback, written);
  }

 private:
  Visit visit_;
};

/// The value that a field stands for, or null if it has none.
template <class T>
const T* value_of(const T& member, const T* /*fallback*/) {
  return &member;
}

template <class T>
const T* value_of(const std::optional<T>& member, const T* fallback) {
  return member ? &*member : fallback;
}

template <class Typed>
void list_statement(Statement<Typed>& statement, auto visit) {
  FieldList fields(visit);
  Schema<Typed>::list(fields, statement.problem);
  Schema<Typed>::Example::list(fields, statement.example);
}

/// Refuses unknown keys, missing ones and values of the wrong type. The op checks the rest.
template <class Typed>
Statement<Typed> read_statement(const Json& object) {
  constexpr std::string_view kSizes = Schema<Typed>::kSizes;
  Statement<Typed> statement;
  std::vector<std::string_view> keys = {"op"};
  if (!kSizes.empty()) keys.push_back(kSizes);
  list_statement(statement, [&](std::string_view key, const auto&...) { keys.push_back(key); });

  const Fields fields(object, Schema<Typed>::kOp, keys);
  if (!kSizes.empty()) statement.sizes = fields.range(kSizes);
  list_statement(statement, [&]<class T, class Value>(std::string_view key, T& member,
                                                      const Value* fallback, Written written) {
    if (fields.has(key) || (fallback == nullptr && written == Written::always)) {
      member = Codec<Value>::read(fields, key);
    } else if constexpr (std::is_same_v<T, Value>) {
      member = *fallback;
    }
  });
  return statement;
}

/// Returns a `FieldList` that writes each field to `object`.
inline auto writing_to(Json& object) {
  return FieldList([&object]<class Value>(std::string_view key, const auto& member,
                                          const Value* fallback, Written written) {
    const Value* value = value_of(member, fallback);
    if (value == nullptr) return;
    Json json = Codec<Value>::write(*value);
    if (written == Written::always || fallback == nullptr || json != Codec<Value>::write(*fallback))
      object[std::string(key)] = std::move(json);
  });
}

/// The manifest entry that warms a problem for these sizes.
template <class Typed>
Json entry_of(const Typed& problem, Range sizes = {}) {
  Json object = {{"op", Schema<Typed>::kOp}};
  if (!Schema<Typed>::kSizes.empty()) object[std::string(Schema<Typed>::kSizes)] = to_json(sizes);
  auto fields = writing_to(object);
  Schema<Typed>::list(fields, problem);
  return object;
}

/// The key under which a problem's plan is found. Problems with equal keys have the same manifest
/// entry. It allocates only if the problem holds long strings.
template <class Typed>
PlanKey plan_key_of(const Typed& problem) {
  PlanKey key;
  key.add(Schema<Typed>::kOp);
  FieldList fields([&](std::string_view, const auto& member, const auto* fallback, Written) {
    const auto* value = value_of(member, fallback);
    key.add(value != nullptr);
    if (value != nullptr) key.add(*value);
  });
  Schema<Typed>::list(fields, problem);
  return key;
}

}  // namespace tilejit
