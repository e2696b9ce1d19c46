// A small inference engine, which generates token ids greedily from a Llama, Mistral, Qwen2 or
// Qwen3 checkpoint.

#include <chrono>
#include <cmath>
#include <iostream>
#include <numeric>

#include <CLI/CLI.hpp>

#include "examples/llama_checkpoint.hpp"

using tilejit::Tensor;
using Kind = tilejit::Parameter::Kind;

namespace {

struct Block {
  Array first_norm, second_norm, q_norm, k_norm;
  Linear qkv, o, gate_up, down;
  Array keys, values;
};

/// A block copies one row of `from`, whose index it looks up.
tilejit::Custom gather_rows(DType dtype) {
  return {.name = "gather_rows",
          .threads = 1024,
          .parameters = {{"from", Kind::matrix, dtype},
                         {"rows", Kind::pointer, DType::i32},
                         {"to", Kind::matrix, dtype}},
          .body = R"(
            wait_for_previous_kernel();
            let_next_kernel_start();
            const auto* row = from.first + rows[blockIdx.x] * from.pitch;
            for (int i = threadIdx.x; i < to.columns; i += blockDim.x)
              to.first[blockIdx.x * to.pitch + i] = row[i];
          )",
          .overlap = true};
}

/// A block appends the best token to its sequence, and writes the next step's inputs.
tilejit::Custom choose_tokens() {
  return {.name = "choose_tokens",
          .threads = 1024,
          .parameters = {{"logits", Kind::matrix, DType::f32},
                         {"texts", Kind::matrix, DType::i32},
                         {"lengths", Kind::pointer, DType::i32},
                         {"tokens", Kind::pointer, DType::i32},
                         {"positions", Kind::pointer, DType::i32},
                         {"slots", Kind::pointer, DType::i32}},
          .body = R"(
            __shared__ u64 best;  // An ordered logit, above the complement of its index.
            if (threadIdx.x == 0) best = 0;
            __syncthreads();
            wait_for_previous_kernel();
            let_next_kernel_start();
            const int sequence = blockIdx.x;
            u64 mine = 0;
            #pragma unroll 32
            for (u32 i = threadIdx.x; i < u32(logits.columns); i += 1024) {
              const u32 bits = __float_as_uint(logits.first[sequence * logits.pitch + i]);
              mine = max(mine, u64(bits >> 31 ? ~bits : bits | 1U << 31) << 32 | ~i);
            }
            for (int lanes = 16; lanes > 0; lanes /= 2)
              mine = max(mine, __shfl_xor_sync(~0U, mine, lanes));
            if (threadIdx.x % 32 == 0) atomicMax(&best, mine);
            __syncthreads();
            if (threadIdx.x > 0) return;
            positions[sequence] = lengths[sequence]++;
            slots[sequence] = sequence * texts.pitch + positions[sequence];
            texts.first[slots[sequence]] = tokens[sequence] = ~u32(best);
          )",
          .overlap = true};
}

using Texts = std::vector<std::vector<int32_t>>;

/// A model, and the state of some sequences. Each has one page of the cache, of `capacity` slots.
class Engine {
 public:
  Engine(const tilejit::Runtime& runtime, const Config& config, const Safetensors& files,
         int64_t sequences, int64_t capacity)
      : runtime_(runtime),
        c_(config),
        sequences_(sequences),
        capacity_(capacity),
        embeddings_(files.read("model.embed_tokens.weight", c_.dtype, {c_.vocabulary, c_.hidden})),
        last_norm_(files.read("model.norm.weight", c_.dtype, {c_.hidden})),
        head_(Loader(runtime, config, files).head(embeddings_)) {
    for (int64_t i = 0; i < c_.blocks; ++i)
      blocks_.push_back(load_block(files, "model.layers." + std::to_string(i) + "."));
    std::vector<float> angles;
    for (int64_t position = 0; position < capacity; ++position) {
      for (int64_t i = 0; i < c_.head_size; ++i) {
        const double angle = double(position) * c_.frequency(i % (c_.head_size / 2));
        angles.push_back(float(i < c_.head_size / 2 ? std::cos(angle) : std::sin(angle)));
      }
    }
    angles_.upload(angles);
    check(cudaStreamCreate(&stream_));
  }

  /// Runs all the prompts as one batch, and then captures a step of decoding.
  void prefill(const Texts& prompts) {
    std::vector<int32_t> tokens, positions, slots, lengths, lasts;  // NOLINT(*-isolate-declaration)
    std::vector<int32_t> starts = {0};
    for (const auto& prompt : prompts) {
      for (int32_t i = 0; i < std::ssize(prompt); ++i) {
        tokens.push_back(prompt[i]);
        positions.push_back(i);
        slots.push_back(int32_t(std::ssize(lengths) * capacity_ + i));
      }
      lengths.push_back(int32_t(prompt.size()));
      starts.push_back(int32_t(tokens.size()));
      lasts.push_back(starts.back() - 1);
    }
    tokens_ = Array(tokens), positions_ = Array(positions), slots_ = Array(slots);
    lengths_ = Array(lengths);
    const int64_t count = std::ssize(tokens);
    for (Array* each : {&residual_, &normed_, &update_})
      *each = Array(c_.dtype, {count, c_.hidden});
    qkv_ = Array(c_.dtype, {count, c_.heads + 2 * c_.kv_heads, c_.head_size});
    mixed_ = Array(c_.dtype, {count, c_.heads, c_.head_size});
    inner_ = Array(c_.dtype, {count, c_.inner});
    const Array on_gpu[] = {Array(starts), Array(lasts)};
    workspace_ = Array(DType::u8, {attention_.workspace_bytes(attention_args(blocks_[0], count))});
    check(cudaDeviceSynchronize());  // From here on, the weights are constant.
    step(count, on_gpu[0], on_gpu[1]);
    check(cudaDeviceSynchronize());

    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed));
    step(sequences_, {}, {});
    check(cudaStreamEndCapture(stream_, &graph));
    check(cudaGraphInstantiate(&decode_, graph));
  }

  void decode() const { check(cudaGraphLaunch(decode_, stream_)); }

  std::vector<float> first_logits() const { return logits_.download<float>(c_.vocabulary); }

  /// A row of `capacity` for each sequence. Only the tokens after its prompt are set.
  std::vector<int32_t> texts() const { return texts_.download<int32_t>(sequences_ * capacity_); }

 private:
  Block load_block(const Safetensors& files, const std::string& name) const {
    const Loader load(runtime_, c_, files);
    const std::string attention = name + "self_attn.";
    const int64_t q = c_.heads * c_.head_size;
    const int64_t kv = c_.kv_heads * c_.head_size;
    const auto head_norm = [&](const char* part) {
      return c_.family == "qwen3" ? files.read(attention + part, c_.dtype, {c_.head_size})
                                  : Array();
    };
    const Parts qkv = {
        {attention + "q_proj", q}, {attention + "k_proj", kv}, {attention + "v_proj", kv}};
    const tilejit::Coord cache = {sequences_, capacity_, c_.kv_heads, c_.head_size};
    return {files.read(name + "input_layernorm.weight", c_.dtype, {c_.hidden}),
            files.read(name + "post_attention_layernorm.weight", c_.dtype, {c_.hidden}),
            head_norm("q_norm.weight"),
            head_norm("k_norm.weight"),
            load.linear(qkv, c_.hidden, /*has_bias=*/c_.family == "qwen2"),
            load.linear({{attention + "o_proj", c_.hidden}}, q),
            load.gated(name + "mlp."),
            load.linear({{name + "mlp.down_proj", c_.hidden}}, c_.inner),
            Array(c_.dtype, cache),
            Array(c_.dtype, cache)};
  }

  /// The first rows of an array, as a matrix.
  static Tensor rows(const Array& all, int64_t count) {
    return {all.data(), all.dtype(), {count, all.strides()[0]}};
  }

  Tensor heads(int64_t tokens, int64_t first, int64_t count) const {
    return slice(slice(qkv_, 0, 0, tokens), 1, first, count);
  }

  tilejit::AttentionArgs attention_args(const Block& block, int64_t tokens,
                                        const Tensor& starts = {}) const {
    return {.q = heads(tokens, 0, c_.heads),
            .k_cache = block.keys,
            .v_cache = block.values,
            .out = slice(mixed_, 0, 0, tokens),
            .lengths = lengths_,
            .starts = starts,
            .window = c_.window,
            .workspace = workspace_};
  }

  /// Queues a pass over this many tokens. With no `starts` and `lasts`, each sequence has one.
  void step(int64_t count, const Tensor& starts, const Tensor& lasts) const {
    const auto run = [&]<class Args>(const tilejit::Plan<Args>& plan,
                                     const std::type_identity_t<Args>& args) {
      plan.run(args, stream_, {.constant_weights = true});
    };
    const auto multiply = [&](const Linear& layer, const Array& a, const Array& out, int64_t m) {
      const tilejit::Operand bias = {"bias", layer.bias};
      run(layer.plan, {.a = rows(a, m),
                       .b = layer.weights,
                       .out = rows(out, m),
                       .b_up = layer.up,
                       .operands = tilejit::Operands(&bias, layer.bias.data() != nullptr ? 1 : 0)});
    };
    const auto normalise = [&](const Array& weight, bool adds_update) {
      run(norm_, {.in = rows(adds_update ? update_ : residual_, count),
                  .out = rows(normed_, count),
                  .weight = weight,
                  .residual = adds_update ? rows(residual_, count) : Tensor(),
                  .epsilon = c_.epsilon});
    };

    run(gather_, {{"grid_x", count}, {"from", embeddings_}, {"rows", tokens_}, {"to", residual_}});
    for (const Block& block : blocks_) {
      normalise(block.first_norm, &block != blocks_.data());
      multiply(block.qkv, normed_, qkv_, count);
      run(rope_, {.q = heads(count, 0, c_.heads),
                  .k = heads(count, c_.heads, c_.kv_heads),
                  .v = heads(count, c_.heads + c_.kv_heads, c_.kv_heads),
                  .cos = slice(angles_, 1, 0, c_.head_size / 2),
                  .sin = slice(angles_, 1, c_.head_size / 2, c_.head_size / 2),
                  .positions = slice(positions_, 0, 0, count),
                  .k_cache = block.keys,
                  .v_cache = block.values,
                  .slots = slice(slots_, 0, 0, count),
                  .q_weight = block.q_norm,
                  .k_weight = block.k_norm,
                  .epsilon = c_.epsilon});
      run(attention_, attention_args(block, count, starts));
      multiply(block.o, mixed_, update_, count);
      normalise(block.second_norm, true);
      multiply(block.gate_up, normed_, inner_, count);
      multiply(block.down, inner_, update_, count);
    }
    normalise(last_norm_, true);
    const bool has_prompts = lasts.data() != nullptr;
    if (has_prompts)
      run(gather_, {{"grid_x", sequences_}, {"from", normed_}, {"rows", lasts}, {"to", update_}});
    multiply(head_, has_prompts ? update_ : normed_, logits_, sequences_);
    run(choose_, {{"grid_x", sequences_},
                  {"logits", logits_},
                  {"texts", texts_},
                  {"lengths", lengths_},
                  {"tokens", tokens_},
                  {"positions", positions_},
                  {"slots", slots_}});
  }

  const tilejit::Runtime& runtime_;
  const Config& c_;
  int64_t sequences_, capacity_;
  Array embeddings_, last_norm_;
  Linear head_;
  std::vector<Block> blocks_;
  Array angles_{DType::f32, {capacity_, c_.head_size}};
  Array logits_{DType::f32, {sequences_, c_.vocabulary}};
  Array texts_{DType::i32, {sequences_, capacity_}};
  Array tokens_, positions_, slots_, lengths_;
  Array residual_, normed_, update_, qkv_, mixed_, inner_, workspace_;
  tilejit::Plan<tilejit::NormArgs> norm_ = runtime_.plan(tilejit::Norm{c_.dtype});
  tilejit::Plan<tilejit::RopeArgs> rope_ = runtime_.plan(tilejit::Rope{
      .dtype = c_.dtype,
      .norm = c_.family == "qwen3" ? std::optional(tilejit::Norm::Kind::rms) : std::nullopt});
  tilejit::Plan<tilejit::AttentionArgs> attention_ =
      runtime_.plan(tilejit::Attention{c_.dtype, int(c_.head_size)});
  tilejit::Plan<tilejit::Operands> gather_ = runtime_.plan(gather_rows(c_.dtype));
  tilejit::Plan<tilejit::Operands> choose_ = runtime_.plan(choose_tokens());
  cudaStream_t stream_ = nullptr;
  cudaGraphExec_t decode_ = nullptr;
};

std::vector<int32_t> ids_in(const std::string& prompt, int64_t vocabulary) {
  const json ids = json::parse("[" + prompt + "]", nullptr, /*allow_exceptions=*/false);
  const auto is_token = [&](const json& id) { return id.is_number_unsigned() && id < vocabulary; };
  if (!ids.is_array() || ids.empty() || !std::ranges::all_of(ids, is_token))
    throw std::runtime_error("a prompt must be ids below " + std::to_string(vocabulary) +
                             ", such as 1,2,3");
  return ids;
}

}  // namespace

int main(int argc, char** argv) try {
  std::filesystem::path model;
  std::vector<std::string> arguments;
  int steps = 32;
  std::string logits_path;
  CLI::App app("Prints the token ids that follow each prompt, a line for each.");
  app.add_option("model", model, "A checkpoint's folder, or a config.json for random weights")
      ->required()
      ->check(CLI::ExistingPath);
  app.add_option("prompts", arguments, "Token ids, such as 1,2,3")->required();
  app.add_option("--steps", steps, "The tokens to generate (default: 32)")
      ->check(CLI::Range(1, 1 << 20));
  app.add_option("--logits", logits_path,
                 "A file for the first prompt's logits at each step, in f32");
  CLI11_PARSE(app, argc, argv);

  const bool has_weights = std::filesystem::is_directory(model);
  std::ifstream config_file(has_weights ? model / "config.json" : model);
  if (!config_file) throw std::runtime_error(model.string() + " has no config.json");
  const Config config(json::parse(config_file));
  Texts prompts;
  int64_t capacity = 0;
  for (const std::string& argument : arguments) {
    prompts.push_back(ids_in(argument, config.vocabulary));
    capacity = std::max(capacity, std::ssize(prompts.back()) + steps);
  }
  std::ofstream logits(logits_path, std::ios::binary);
  if (!logits && !logits_path.empty()) throw std::runtime_error("cannot write " + logits_path);

  const tilejit::Runtime runtime;
  Engine engine(runtime, config, {runtime, has_weights ? model : ""}, std::ssize(prompts),
                capacity);
  engine.prefill(prompts);
  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < steps; ++step) {
    if (step > 0) engine.decode();
    if (!logits.is_open()) continue;
    const std::vector<float> row = engine.first_logits();
    logits.write(reinterpret_cast<const char*>(row.data()), std::ssize(row) * int{sizeof(float)});
  }
  const std::vector<int32_t> texts = engine.texts();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;

  for (int64_t i = 0; i < std::ssize(prompts); ++i) {
    for (int step = 0; step < steps; ++step)
      std::cout << texts[i * capacity + std::ssize(prompts[i]) + step]
                << (step + 1 < steps ? ',' : '\n');
  }
  std::cerr << double(std::ssize(prompts) * (steps - 1)) / seconds.count() << " tokens a second\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
