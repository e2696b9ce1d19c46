#pragma once

// What the kernels know of a sequence. Whatever its tables hold, it lies inside the operands.
//
// Generated above: kSpan and kTileRows.

#include "attention/params.cuh"
#include "ptx/base.cuh"

// Until a kernel has waited, L1 may still hold what an earlier kernel read at the same address.
template <bool IsEarly>
TJ_DEVICE int read_entry(const int* entry) {
  return IsEarly ? __ldcg(entry) : *entry;
}

TJ_DEVICE int within(int value, int low, int high) { return min(max(value, low), high); }

// Some of a sequence's keys. Span s has keys s · kSpan and on, wherever they are stored.
struct KeyRange {
  int begin;
  int end;

  TJ_DEVICE bool has(int key) const { return key >= begin && key < end; }
  TJ_DEVICE int first_span() const { return begin / kSpan; }

  // Even no keys take a span, so that their queries get an output.
  TJ_DEVICE int spans() const { return max(1, (end + kSpan - 1) / kSpan - first_span()); }
};

struct Sequence {
  int index;
  int first_token;
  int queries;
  int length;
  int padding;

  // One that is past the last has no queries.
  template <bool IsEarly>
  static TJ_DEVICE Sequence read(const AttentionParams& p, int index) {
    if (index >= p.sequences) return {};
    int first = index * p.queries_each;
    int end = first + p.queries_each;
    int padding = 0;
    const int length = read_entry<IsEarly>(p.lengths + index);
    if (p.padding != nullptr) padding = read_entry<IsEarly>(p.padding + index);
    if (p.starts != nullptr) {
      first = read_entry<IsEarly>(p.starts + index);
      end = read_entry<IsEarly>(p.starts + index + 1);
    }
    first = within(first, 0, p.tokens);
    padding = within(padding, 0, p.capacity);
    return {index, first, within(end, first, p.tokens) - first,
            within(length, 0, p.capacity - padding), padding};
  }

  TJ_DEVICE int rows(const AttentionParams& p) const { return queries * p.group; }
  TJ_DEVICE int tiles(const AttentionParams& p) const {
    return (rows(p) + kTileRows - 1) / kTileRows;
  }

  // The keys that any query from `first` to `last` sees.
  TJ_DEVICE KeyRange seen_by(const AttentionParams& p, int first, int last) const {
    const int position = length - queries;
    return {max(0, position + first - p.behind), min(length, position + last + p.ahead + 1)};
  }

  TJ_DEVICE KeyRange seen(const AttentionParams& p) const { return seen_by(p, 0, queries - 1); }
};

// Which query and head a row is.
struct RowName {
  TJ_DEVICE RowName(const AttentionParams& p, int kv_head, u32 row)
      : query(row / u32(p.group)), head(kv_head * p.group + row - query * p.group) {}

  int query;
  int head;
};
