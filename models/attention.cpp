#include "models/attention.hpp"

#include "codegen/base/refuse.hpp"

namespace tilejit::model {
namespace {

void add_to_attention(Rank& rank, const Projection& projection) {
  rank.add_to(rank.every_block(), "self_attn", projection);
}

/// Some families' configs must state `head_dim`, because Transformers' default for them is just
/// the value of one particular model.
int64_t head_dim(const Rank& rank, Attention kind, int64_t heads) {
  if (kind == Attention::qwen3 || rank.config.has("head_dim")) return rank.count("head_dim");
  if (kind == Attention::nemotron) return rank.count("attention_head_dim");
  if (rank.hidden % heads != 0) {
    rank.config.reject("hidden_size",
                       "a multiple of num_attention_heads, as head_dim is not stated");
  }
  return rank.hidden / heads;
}

int64_t local_kv_heads(const Rank& rank, Attention kind, int64_t heads) {
  constexpr std::string_view kKey = "num_key_value_heads";
  const bool is_one_each =
      rank.config.is_null(kKey) || (kind == Attention::llama && !rank.config.has(kKey));
  const int64_t kv_heads = is_one_each ? heads : rank.count(kKey);
  if (heads % kv_heads != 0) {
    rank.config.reject(kKey, fmt::format("a divisor of num_attention_heads, which is {}", heads));
  }
  if (rank.tp % kv_heads == 0) return 1;
  if (kv_heads % rank.tp != 0) {
    refuse("tp is {}, but must divide or be a multiple of {}, which is {}", rank.tp, kKey,
           kv_heads);
  }
  return kv_heads / rank.tp;
}

void add_heads(Rank& rank, const Blocks& blocks, Attention kind) {
  const int64_t heads = rank.count("num_attention_heads");
  const int64_t dim = head_dim(rank, kind, heads);
  rank.head_size = dim;
  const Share q = {"the queries", rank.split("num_attention_heads", heads) * dim};
  const Share kv = {"the keys", local_kv_heads(rank, kind, heads) * dim};
  const bool has_bias =
      kind != Attention::mistral && kind != Attention::qwen2 &&
      rank.config.flag("attention_bias", rank.family.feed_forward == FeedForward::gpt_oss);
  const bool has_input_bias = has_bias || kind == Attention::qwen2;
  const std::string_view parent = kind == Attention::nemotron ? "mixer" : "self_attn";
  rank.add_to(blocks, parent,
              {"qkv_proj",
               {{"q_proj", q.size, q}, {"k_proj", kv.size, kv}, {"v_proj", kv.size, kv}},
               rank.hidden,
               has_input_bias});
  rank.add_to(blocks, parent, row_parallel("o_proj", rank.hidden, q, has_bias));
}

/// `in_proj` gives the gate, the input, B, C and the time steps. Every rank holds a lone group.
void add_mamba(Rank& rank, const Blocks& blocks) {
  const int64_t heads = rank.split("mamba_num_heads", rank.count("mamba_num_heads"));
  const int64_t groups =
      rank.count("n_groups") == 1 ? 1 : rank.split("n_groups", rank.count("n_groups"));
  const Share inner = {"the Mamba heads", heads * rank.count("mamba_head_dim")};
  const Share input = {"in_proj", 2 * (inner.size + groups * rank.count("ssm_state_size")) + heads};
  const bool has_bias = rank.config.flag("use_bias");
  rank.add_to(blocks, "mixer", alone("in_proj", input.size, rank.hidden, input, has_bias));
  rank.add_to(blocks, "mixer", row_parallel("out_proj", rank.hidden, inner, has_bias));
}

/// The projections down to the latents are replicated on every rank. Those after them are split
/// by head.
void add_latent_attention(Rank& rank) {
  const int64_t heads = rank.split("num_attention_heads", rank.count("num_attention_heads"));
  const int64_t nope = rank.count("qk_nope_head_dim");
  const int64_t rope = rank.count("qk_rope_head_dim");
  const int64_t value = rank.count("v_head_dim");
  const int64_t kv_rank = rank.width("kv_lora_rank");
  const Share q = {"the queries", heads * (nope + rope)};
  const Share kv = {"the keys and values", heads * (nope + value)};
  const Share values = {"the values", heads * value};
  const Part kv_a = {"kv_a_proj_with_mqa", kv_rank + rope};
  const bool has_bias = rank.config.flag("attention_bias");
  if (rank.config.is_null("q_lora_rank")) {
    add_to_attention(rank, alone("q_proj", q.size, rank.hidden, q));
    add_to_attention(rank, {kv_a.name, {kv_a}, rank.hidden, has_bias});
  } else {
    const int64_t q_rank = rank.width("q_lora_rank");
    add_to_attention(rank,
                     {"fused_qkv_a_proj", {{"q_a_proj", q_rank}, kv_a}, rank.hidden, has_bias});
    add_to_attention(rank, alone("q_b_proj", q.size, q_rank, q));
  }
  add_to_attention(rank, alone("kv_b_proj", kv.size, kv_rank, kv));
  add_to_attention(rank, row_parallel("o_proj", rank.hidden, values, has_bias));
}

}  // namespace

void add_attention(Rank& rank) {
  const Attention kind = rank.family.attention;
  if (kind == Attention::latent) {
    add_latent_attention(rank);
  } else if (kind == Attention::nemotron) {
    add_mamba(rank, rank.blocks_of(Mixer::mamba));
    add_heads(rank, rank.blocks_of(Mixer::attention), kind);
  } else {
    add_heads(rank, rank.every_block(), kind);
  }
}

}  // namespace tilejit::model
