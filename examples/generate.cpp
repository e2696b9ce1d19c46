// A small inference engine, which generates token ids greedily from a Llama, Mistral, Qwen2 or
// Qwen3 checkpoint. Its weights may have 16 bits, or 4 from GPTQ, AWQ or compressed-tensors.

#include <chrono>
#include <cmath>
#include <iostream>
#include <numbers>
#include <numeric>

#include <CLI/CLI.hpp>

#include "examples/safetensors.hpp"

using nlohmann::json;
using tilejit::Checkpoint;
using tilejit::DType;
using tilejit::Tensor;
using Kind = tilejit::Parameter::Kind;

namespace {

struct Config {
  explicit Config(const json& keys)
      : family(keys.at("model_type")),
        hidden(keys.at("hidden_size")),
        inner(keys.at("intermediate_size")),
        blocks(keys.at("num_hidden_layers")),
        vocabulary(keys.at("vocab_size")),
        heads(keys.at("num_attention_heads")),
        kv_heads(get(keys, "num_key_value_heads", heads)),
        head_size(get(keys, "head_dim", hidden / heads)),
        window(family == "mistral" ? get<int64_t>(keys, "sliding_window", 0) : 0),
        epsilon(keys.at("rms_norm_eps")),
        is_tied(get(keys, "tie_word_embeddings", false)),
        dtype(get(keys, "dtype", get(keys, "torch_dtype", json())) == "float16" ? DType::f16
                                                                                : DType::bf16),
        rope(get(keys, "rope_parameters", get(keys, "rope_scaling", json::object()))),
        quantisation(get(keys, "quantization_config", json::object())) {
    if (family != "llama" && family != "mistral" && family != "qwen2" && family != "qwen3")
      throw std::runtime_error("the model_type must be llama, mistral, qwen2 or qwen3");
    for (const char* key : {"attention_bias", "mlp_bias", "use_sliding_window"}) {
      if (get(keys, key, false)) throw std::runtime_error(std::string(key) + " is not supported");
    }
    if (keys.at("hidden_act") != "silu") throw std::runtime_error("hidden_act must be silu");
    rope.emplace("rope_theta", get(keys, "rope_theta", 1e4));
  }

  /// A key that is null counts as missing.
  template <class T>
  static T get(const json& keys, const char* key, T usual) {
    return keys.contains(key) && !keys[key].is_null() ? keys[key].get<T>() : usual;
  }

  /// The radians by which one position turns a pair of columns.
  double frequency(int64_t pair) const {
    const double plain =
        std::pow(double(rope["rope_theta"]), -2 * double(pair) / double(head_size));
    const std::string type = rope.value("rope_type", rope.value("type", "default"));
    if (type == "default") return plain;
    if (type != "llama3") throw std::runtime_error("the rope_type must be default or llama3");
    const double turns =
        plain * double(rope.at("original_max_position_embeddings")) / (2 * std::numbers::pi);
    const double low = rope.at("low_freq_factor");
    const double high = rope.at("high_freq_factor");
    return std::lerp(plain / double(rope.at("factor")), plain,
                     std::clamp((turns - low) / (high - low), 0.0, 1.0));
  }

  std::string family;
  int64_t hidden, inner, blocks, vocabulary, heads, kv_heads, head_size, window;
  double epsilon;
  bool is_tied;
  DType dtype;
  json rope;
  json quantisation;
};

/// How a checkpoint stores 4-bit weights. docs/weights.md has the shapes of their tensors.
struct Int4 {
  explicit Int4(const json& keys) {
    json weights = keys;
    const std::string method = keys.at("quant_method");
    if (method == "compressed-tensors" && keys.at("config_groups").size() == 1) {
      weights = keys.at("config_groups").front().at("weights");
      weights["bits"] = weights.at("type") == "int" ? weights.at("num_bits") : json();
      weights["desc_act"] = weights["actorder"] == "group";
      has_zero_points = !weights.at("symmetric");
      names = {".weight_packed", ".weight_scale", ".weight_zero_point"};
    } else if (method == "awq") {
      checkpoint = Checkpoint::awq;
    } else if (method == "gptq") {
      const bool is_v2 = keys.value("checkpoint_format", "gptq") == "gptq_v2";
      checkpoint = is_v2 ? Checkpoint::gptq_v2 : Checkpoint::gptq;
      has_zero_points = !keys.value("sym", true);
    } else {
      throw std::runtime_error(
          "the quantisation must be GPTQ, AWQ or one compressed-tensors group");
    }
    group = Config::get<int64_t>(weights, "group_size", -1);
    if (weights["bits"] != 4 || weights["desc_act"] == true || group <= 0)
      throw std::runtime_error("the weights must be 4-bit integers in groups, with no act-order");
  }

  std::string format() const {
    return "int4_g" + std::to_string(group) + (has_zero_points ? "_zp" : "");
  }

  Checkpoint checkpoint = Checkpoint::compressed_tensors;
  std::array<std::string, 3> names = {".qweight", ".scales", ".qzeros"};
  bool has_zero_points = true;
  int64_t group;
};

/// One GEMM and its weights.
struct Linear {
  tilejit::Plan<tilejit::GemmArgs> plan;
  Array weights;
  Array up{};
  Array bias{};
};

/// The modules of a checkpoint whose rows make one matrix: each one's name and N.
using Parts = std::vector<std::pair<std::string, int64_t>>;

class Loader {
 public:
  Loader(const tilejit::Runtime& runtime, const Config& config, const Safetensors& files)
      : runtime_(runtime), config_(config), files_(files) {}

  Linear linear(const Parts& parts, int64_t k, bool has_bias = false) const {
    tilejit::Gemm problem = {.k = k, .dtype = config_.dtype};
    const Array weights = matrix(parts, problem);
    if (!has_bias) return {runtime_.plan(problem), weights};
    problem.epilogue = "acc + bias";
    problem.operands = {{"bias", tilejit::EpilogueOperand::Kind::row}};
    return {runtime_.plan(problem), weights, {}, joined(parts, ".bias", config_.dtype, {-1})};
  }

  Linear gated(const std::string& mlp) const {
    tilejit::Gemm problem = {.k = config_.hidden, .dtype = config_.dtype};
    problem.epilogue = "silu(gate) * up";
    const Array gate = matrix({{mlp + "gate_proj", config_.inner}}, problem);
    const Array up = matrix({{mlp + "up_proj", config_.inner}}, problem);
    return {runtime_.plan(problem), gate, up};
  }

  Linear head(const Array& embeddings) const {
    tilejit::Gemm problem = {config_.vocabulary, config_.hidden, config_.dtype, DType::f32};
    const Array weights = config_.is_tied ? embeddings : matrix({{"lm_head", problem.n}}, problem);
    return {runtime_.plan(problem), weights};
  }

 private:
  /// Concatenates one tensor of each part. In `shape`, −r stands for the part's N over r.
  Array joined(const Parts& parts, const std::string& suffix, DType dtype,
               std::vector<int64_t> shape) const {
    const int axis = shape[0] < 0 ? 0 : 1;
    const int64_t rows_in_element = -std::exchange(shape[axis], 0);
    for (const auto& [name, n] : parts) shape[axis] += n / rows_in_element;
    Array all(dtype, tilejit::Coord(shape));
    int64_t first = 0;
    for (const auto& [name, n] : parts) {
      files_.read(name + suffix, slice(all, axis, first, n / rows_in_element));
      first += n / rows_in_element;
    }
    return all;
  }

  /// It also fills in the problem's N and format.
  Array matrix(const Parts& parts, tilejit::Gemm& problem) const {
    const int64_t k = problem.k;
    problem.n = 0;
    for (const auto& [name, n] : parts) problem.n += n;
    const std::string& first = parts[0].first;
    if (config_.quantisation.empty() || files_.has(first + ".weight") ||
        (files_.is_random() && first == "lm_head"))
      return joined(parts, ".weight", config_.dtype, {-1, k});

    const Int4 stored(config_.quantisation);
    const auto tensor = [&](int role, DType dtype, int64_t along_n, int64_t along_k) {
      const bool is_n_first = stored.checkpoint == Checkpoint::compressed_tensors;
      return joined(parts, stored.names.at(role), dtype,
                    is_n_first ? std::vector{along_n, along_k} : std::vector{along_k, along_n});
    };
    const Array codes = stored.checkpoint == Checkpoint::awq ? tensor(0, DType::i32, -8, k)
                                                             : tensor(0, DType::i32, -1, k / 8);
    const Array scales = tensor(1, DType::f32, -1, k / stored.group);
    const Array zeros =
        stored.has_zero_points ? tensor(2, DType::i32, -8, k / stored.group) : Array();
    problem.b_format = stored.format();
    Array packed(DType::u8, {tilejit::packed_bytes(problem.b_format, config_.dtype, problem.n, k)});
    runtime_.plan(tilejit::Pack{problem.n, k, problem.b_format, config_.dtype, stored.checkpoint})
        .run({.codes = codes, .scales = scales, .out = packed, .zero_points = zeros});
    return packed;
  }

  const tilejit::Runtime& runtime_;
  const Config& config_;
  const Safetensors& files_;
};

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
