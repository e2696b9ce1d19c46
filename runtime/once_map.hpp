#pragma once

#include <map>
#include <mutex>
#include <optional>

namespace tilejit {

/// Makes each key's value once. Threads that want the same key wait for each other; those that want
/// different keys do not. If making a value throws, the next caller tries again.
template <class Key, class Value>
class OnceMap {
 public:
  /// The reference stays valid as long as the map.
  template <class Make>
  const Value& get(const Key& key, Make make) {
    Slot& slot = slot_of(key);
    const std::scoped_lock lock(slot.mutex);
    if (!slot.value) return slot.value.emplace(make());
    return *slot.value;
  }

 private:
  struct Slot {
    std::mutex mutex;
    std::optional<Value> value;
  };

  Slot& slot_of(const Key& key) {
    const std::scoped_lock lock(mutex_);
    return slots_[key];
  }

  std::mutex mutex_;
  std::map<Key, Slot> slots_;
};

}  // namespace tilejit
