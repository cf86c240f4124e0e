#pragma once

#include "nn/networks/decoder.h"

#include <set>

namespace burnish {

struct LmPrompt {
    at::Tensor ids;         // [length], on the host.
    at::Tensor positions;   // [length, RoPE's axes], on the host.
    at::Tensor imagePlaces; // [image tokens], on the host: where in `ids` those go.
    // Each is [1, image tokens, width]. The first replaces the embeddings there, and each other is added to the output
    // of one layer, from the first on (DeepStack).
    Tensors imageTokens;
};

struct Generation {
    std::vector<int64_t> ids; // Without the stop token.
    bool wasCut = false;
};

struct GenerationOptions {
    int64_t maxTokens = 0;
    std::set<int64_t> stopTokens;
    std::function<void()> checkCancelled;
    std::function<void(size_t prompt, const Generation&)> onFinished; // For each prompt, as soon as it is.
};

// A decoder with its head, for greedy generation.
class CausalLm {
public:
    // `head` is absent where it is tied to the embeddings.
    CausalLm(const Weights& decoder, const std::optional<Weights>& head, const ConfigFile& file, at::Device device);

    const DecoderConfig& config() const { return m_config; }
    // Each prompt is prefilled alone, so that it needs no mask, and all are then decoded as one batch.
    void generate(const std::vector<LmPrompt>& prompts, const GenerationOptions& options) const;

private:
    class KvCache;

    at::Tensor prefill(const LmPrompt& prompt, int64_t row, KvCache& cache) const;
    at::Tensor decodeStep(const at::Tensor& ids, const at::Tensor& positions, KvCache& cache) const;

    DecoderConfig m_config;
    at::Device m_device;
    Embedding m_tokens;
    std::vector<DecoderBlock> m_blocks;
    RmsNorm m_finalNorm;
    Linear m_head;
};

} // namespace burnish
