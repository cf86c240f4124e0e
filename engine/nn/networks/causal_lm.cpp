#include "nn/networks/causal_lm.h"

#include "compute/host_to_device.h"
#include "compute/precision.h"

#include <ATen/ceil_div.h>

namespace burnish {

// The keys and values of a batch. The prompts are aligned at their ends, so a step writes one column.
class CausalLm::KvCache {
public:
    KvCache(const DecoderConfig& config, const Shape& promptLengths, int64_t newTokens, at::Device device)
        : m_filled(std::ranges::max(promptLengths)) {
        const auto options = at::device(device).dtype(Autocast::typeOn(device));
        const int64_t capacity = at::round_up(m_filled + newTokens, columnStep);
        m_entries =
            at::zeros({config.layers, 2, std::ssize(promptLengths), config.kvHeads, capacity, config.headDim}, options);
        const at::Tensor columns = at::arange(capacity);
        const at::Tensor isEmpty =
            columns.lt(m_filled - at::tensor(promptLengths).view({-1, 1, 1, 1})).logical_or(columns.ge(m_filled));
        m_mask = upload(at::zeros(isEmpty.sizes()).masked_fill_(isEmpty, -INFINITY), device).to(options);
    }

    // Both are [rows, length, kvHeads * headDim], and become the last columns of the rows from `firstRow` on.
    void store(int64_t layer, int64_t firstRow, const at::Tensor& key, const at::Tensor& value) {
        const int64_t length = key.size(1);
        const at::Tensor target =
            m_entries[layer].narrow(1, firstRow, key.size(0)).narrow(3, m_filled - length, length);
        target[0].transpose(1, 2).copy_(key.unflatten(2, {target.size(2), -1}));
        target[1].transpose(1, 2).copy_(value.unflatten(2, {target.size(2), -1}));
    }

    void addColumn() { m_mask.select(3, m_filled++).zero_(); }

    // [rows, 1, heads * headDim] -> the same. The queries that share a head of keys pass for a short sequence, so that
    // no key is repeated.
    at::Tensor attend(int64_t layer, const at::Tensor& query) const {
        const int64_t columns = at::round_up(m_filled, columnStep);
        const at::Tensor entries = m_entries[layer].narrow(3, 0, columns);
        const at::Tensor grouped = query.view({entries.size(1), entries.size(2), -1, entries.size(4)});
        return at::scaled_dot_product_attention(grouped, entries[0], entries[1], m_mask.narrow(3, 0, columns))
            .reshape(query.sizes());
    }

private:
    static constexpr int64_t columnStep = 64; // cuDNN plans anew for each length that attention is given.

    int64_t m_filled;     // Columns.
    at::Tensor m_entries; // [layers, keys and values, rows, kvHeads, columns, headDim]
    at::Tensor m_mask;    // [rows, 1, 1, columns]
};

CausalLm::CausalLm(const Weights& decoder, const std::optional<Weights>& head, const ConfigFile& file,
                   at::Device device)
    : m_config(file), m_device(device), m_tokens(decoder / "embed_tokens", m_config.vocabularySize, m_config.width),
      m_finalNorm(decoder / "norm", m_config.width, m_config.normEpsilon),
      m_head(head ? Linear(*head, m_config.width, m_config.vocabularySize, Bias::Absent) : m_tokens.tiedHead()) {
    for (int64_t index = 0; index < m_config.layers; ++index)
        m_blocks.emplace_back(decoder / "layers" / index, m_config);
}

// Returns the last token's state, [1, 1, width].
at::Tensor CausalLm::prefill(const LmPrompt& prompt, int64_t row, KvCache& cache) const {
    const at::Tensor rope = upload(m_config.ropeAt(prompt.positions), m_device);
    const at::Tensor places = upload(prompt.imagePlaces, m_device);
    at::Tensor tokens = m_tokens(upload(prompt.ids.unsqueeze(0), m_device));
    tokens.index_copy_(1, places, prompt.imageTokens.front().to(at::kFloat));
    for (int64_t layer = 0; const DecoderBlock& block : m_blocks) {
        tokens =
            block.forward(tokens, rope, [&](const at::Tensor& query, const at::Tensor& key, const at::Tensor& value) {
                cache.store(layer, row, key, value);
                return block.causalAttention(query, key, value);
            });
        if (++layer < std::ssize(prompt.imageTokens))
            tokens.index_add_(1, places, prompt.imageTokens[layer].to(at::kFloat));
    }
    return tokens.slice(1, -1).clone();
}

// [rows, 1] on the device, and [rows, 1] on the host -> [rows, 1, width]
at::Tensor CausalLm::decodeStep(const at::Tensor& ids, const at::Tensor& positions, KvCache& cache) const {
    const at::Tensor rope = upload(m_config.ropeAt(positions), m_device).unsqueeze(2);
    at::Tensor tokens = m_tokens(ids);
    cache.addColumn();
    for (int64_t layer = 0; layer < m_config.layers; ++layer)
        tokens = m_blocks[layer].forward(tokens, rope,
                                         [&](const at::Tensor& query, const at::Tensor& key, const at::Tensor& value) {
                                             cache.store(layer, 0, key, value);
                                             return cache.attend(layer, query);
                                         });
    return tokens;
}

void CausalLm::generate(const std::vector<LmPrompt>& prompts, const GenerationOptions& options) const {
    Shape lengths;
    Tensors lastPositions;
    for (const LmPrompt& prompt : prompts) {
        lengths.push_back(prompt.ids.size(0));
        lastPositions.push_back(prompt.positions.max().view({1, 1}));
    }
    KvCache cache(m_config, lengths, options.maxTokens, m_device);
    Tensors lastStates;
    for (const LmPrompt& prompt : prompts) {
        options.checkCancelled();
        lastStates.push_back(prefill(prompt, std::ssize(lastStates), cache));
    }

    std::map<size_t, Generation> unfinished; // A finished row stays in the batch, and is ignored.
    for (size_t row = 0; row < prompts.size(); ++row)
        unfinished[row] = {};
    at::Tensor states = at::cat(lastStates);
    for (const at::Tensor positions = at::cat(lastPositions);; options.checkCancelled()) {
        const at::Tensor ids = m_head(m_finalNorm(states)).argmax(2);
        const at::Tensor chosen = ids.cpu();
        for (auto each = unfinished.begin(); each != unfinished.end();) {
            auto& [row, generation] = *each;
            const int64_t id = chosen.const_data_ptr<int64_t>()[row];
            const bool stops = options.stopTokens.contains(id);
            if (!stops)
                generation.ids.push_back(id);
            generation.wasCut = std::ssize(generation.ids) == options.maxTokens;
            if (stops || generation.wasCut) {
                options.onFinished(row, generation);
                each = unfinished.erase(each);
            } else {
                ++each;
            }
        }
        if (unfinished.empty())
            return;
        states = decodeStep(ids, positions.add_(1), cache);
    }
}

} // namespace burnish
