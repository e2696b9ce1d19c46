#pragma once

// Batches for `attention`, made of pieces of a few fixed texts in caches of any layout.

#include <cstring>

#include "tests/gpu/layer_test.hpp"
#include "verify/primitives.hpp"

namespace tilejit {

/// The first `length` tokens of a text, of which the last are queries.
struct Piece {
  int text;
  int length;
  int queries;
};

/// The queries, keys and values of some texts, on the host, and what a model would fix about them.
struct Texts {
  Texts(const Attention& attention, int kv_head_count, int group, int count, int length)
      : problem(attention), kv_heads(kv_head_count), heads(kv_heads * group), longest(length) {
    const auto random_bytes = [&](DType dtype, int64_t width, uint64_t seed) {
      Arena made;
      return verify::download(
          made.vector(dtype, width * count * length * problem.head_size, Normal{seed}));
    };
    q = random_bytes(problem.dtype, heads, 1);
    keys = random_bytes(cache_dtype(), kv_heads, 2);
    values = random_bytes(cache_dtype(), kv_heads, 3);
  }

  DType cache_dtype() const { return problem.cache_dtype.value_or(problem.dtype); }
  int64_t query_bytes() const { return int64_t{heads} * problem.head_size * 2; }
  int64_t index_of(const Piece& piece, int position) const {
    return int64_t{piece.text} * longest + position;
  }

  Attention problem;
  int kv_heads;
  int heads;
  int longest;
  std::vector<std::byte> q;
  std::vector<std::byte> keys;
  std::vector<std::byte> values;
  AttentionArgs settings;  ///< The sinks, the scales and the mask.
};

/// Every slot that holds no key, and every entry of the table that names no page, is poison.
class Batch {
 public:
  Batch(const Texts& texts, std::vector<Piece> all_pieces, Seeded& random)
      : args(texts.settings), pieces(std::move(all_pieces)), texts_(texts) {
    place_queries(random);
    place_keys(random);
  }

  /// The bytes of each query's output, in the order of the pieces.
  std::vector<std::byte> output() const { return verify::download(out_); }

  AttentionArgs args;
  std::vector<Piece> pieces;
  Arena made;

 private:
  void place_queries(Seeded& random) {
    std::vector<std::byte> q;
    std::vector<int32_t> starts = {0};
    std::vector<int32_t> lengths;
    for (const Piece& piece : pieces) {
      const auto end =
          texts_.q.begin() + texts_.index_of(piece, piece.length) * texts_.query_bytes();
      q.insert(q.end(), end - piece.queries * texts_.query_bytes(), end);
      starts.push_back(starts.back() + piece.queries);
      lengths.push_back(piece.length);
    }
    const auto& [dtype, head_size, cache_dtype] = texts_.problem;
    args.q = made.copy_of(q, dtype, {starts.back(), texts_.heads, head_size});
    out_ =
        made.matrix(dtype, starts.back(), int64_t{texts_.heads} * head_size, random.pick({0, 8}));
    args.out = heads_in(out_, 0, texts_.heads, head_size);
    args.lengths = made.table(lengths);
    const bool are_equal = std::ranges::all_of(
        pieces, [&](const Piece& piece) { return piece.queries == pieces[0].queries; });
    if (!are_equal || random.between(0, 1) == 0) args.starts = made.table(starts);
  }

  void place_keys(Seeded& random) {
    const bool is_dense = random.between(0, 4) == 0;
    std::vector<int32_t> padding(pieces.size());
    if (random.between(0, 2) == 0) {
      for (int32_t& slots : padding) slots = int32_t(random.size(200));
      args.padding = made.table(padding);
    }
    int slots = 1;
    for (size_t i = 0; i < pieces.size(); ++i)
      slots = std::max(slots, padding[i] + pieces[i].length);
    const int page_size = is_dense ? slots : random.pick({16, 16, 48, 256, 5});
    const int64_t width = ceil_div(slots, page_size);
    std::vector<int32_t> table(pieces.size() * width, random.pick({-1, 1 << 30}));
    int64_t count = is_dense ? std::ssize(pieces) : 1;
    for (size_t i = 0; !is_dense && i < pieces.size(); ++i)
      count += ceil_div(padding[i] + pieces[i].length, page_size);
    std::vector<int32_t> free_pages = shuffled(count, random);

    const int64_t head_size = texts_.problem.head_size;
    const Tensor cache =
        made.matrix(texts_.cache_dtype(), count, 2 * head_size * page_size * texts_.kv_heads);
    const CacheOrder order = any_order(random);
    args.k_cache = cache_in(cache, 0, order, texts_.kv_heads, head_size);
    args.v_cache = cache_in(cache, 1, order, texts_.kv_heads, head_size);
    std::vector<std::byte> image = verify::download(cache);
    for (size_t i = 0; i < pieces.size(); ++i) {
      for (int key = 0; key < pieces[i].length; ++key) {
        const int at = padding[i] + key;
        int32_t& page = table[i * width + at / page_size];
        if (key == 0 || at % page_size == 0) page = is_dense ? int32_t(i) : take(free_pages);
        write(image, texts_.index_of(pieces[i], key), page, at % page_size);
      }
    }
    Buffer::copy(cache.data(), image.data(), image.size());
    if (!is_dense) args.page_table = made.copy_of(table, DType::i32, {std::ssize(pieces), width});
  }

  static int32_t take(std::vector<int32_t>& pages) {
    const int32_t page = pages.back();
    pages.pop_back();
    return page;
  }

  void write(std::vector<std::byte>& image, int64_t token, int64_t page, int64_t slot) const {
    const Tensor& keys = args.k_cache;
    const int64_t size = size_of(keys.dtype());
    const int64_t bytes = extent_at(keys, 0) * size;
    const int64_t to_value =
        static_cast<std::byte*>(args.v_cache.data()) - static_cast<std::byte*>(keys.data());
    for (int head = 0; head < texts_.kv_heads; ++head) {
      const int64_t to = size * (page * stride_at(keys, 3) + slot * stride_at(keys, 2) +
                                 head * stride_at(keys, 1));
      const int64_t from = (token * texts_.kv_heads + head) * bytes;
      std::memcpy(&image[to], &texts_.keys[from], bytes);
      std::memcpy(&image[to + to_value], &texts_.values[from], bytes);
    }
  }

  const Texts& texts_;
  Tensor out_;
};

}  // namespace tilejit
