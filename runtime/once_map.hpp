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
  template <class Make, class View = Key>
  const Value& get(const View& key, Make make) {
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

  /// A key that is there already is not copied.
  template <class View>
  Slot& slot_of(const View& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = slots_.find(key);
    return found != slots_.end() ? found->second : slots_[Key(key)];
  }

  std::mutex mutex_;
  std::map<Key, Slot, std::less<>> slots_;
};

}  // namespace tilejit
