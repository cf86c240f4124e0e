#include "compute/cpu/simd.h"

// FlashAttention 2 (Dao 2023): tiled attention with an online softmax. A block's probabilities are [keys, queries]:
// vectors run along the queries, so a softmax needs no horizontal sum, and any number of keys will do. Exponents are to
// base 2.
namespace burnish::cpu {
namespace {

constexpr int64_t maxQueries = 64;
constexpr int64_t maxKeys = 96;
constexpr int64_t step = maxQueries + 2 * lanes; // An odd number of cache lines.

struct Sizes {
    explicit Sizes(const Heads& heads)
        : batch(heads.query.size(0)), queries(heads.query.size(1)), keys(heads.key.size(1)), count(heads.query.size(2)),
          headDim(heads.query.size(3)), scale(1 / std::sqrt(static_cast<float>(headDim))) {}

    // `head` indexes the flattened [batch, heads].
    Rows<float> rowsOf(const at::Tensor& tensor, int64_t head) const {
        return {tensor.data_ptr<float>() + head / count * tensor.size(1) * count * headDim + head % count * headDim,
                count * headDim};
    }

    int64_t cycles() const { return batch * count * queries * keys * headDim / 8; }

    int64_t batch;
    int64_t queries;
    int64_t keys;
    int64_t count;
    int64_t headDim;
    float scale;
};

// One head's rows, packed contiguously. With a single head they already are.
struct PackedHead {
    PackedHead(Rows<float> source, int64_t count, int64_t headDim)
        : scratch(source.step == headDim ? 0 : count * headDim), rows(source) {
        if (source.step == headDim)
            return;
        rows = scratch.rows(headDim);
        copyBlock(Rows<const float>(source), count, headDim, rows);
    }

    LeftOperand from(int64_t row) const { return {rows[row], rows.step}; }

    Scratch scratch;
    Rows<float> rows;
};

// Transposes and scales some queries into [width, queries], padded with zeros to a whole vector.
void packTransposed(Rows<const float> source, int64_t count, int64_t headDim, float factor, Rows<float> target) {
    for (int64_t row = 0; row < headDim; ++row)
        store(target[row] + roundUp(count, lanes) - lanes, Vector{});
    transposeBlock(source, count, headDim, target);
    for (int64_t row = 0; row < headDim && factor != 1; ++row)
        for (int64_t column = 0; column < count; column += lanes)
            store(target[row] + column, load(target[row] + column) * factor);
}

// Running maximum and sum for one SIMD vector of queries.
struct OnlineSoftmax {
    Vector maximum;
    Vector sum;

    // Exponentiates the scores in place. Returns the factor that rescales the output accumulated so far.
    Vector update(Rows<float> scores, int64_t keys) {
        Vector even = maximum;
        Vector odd = maximum;
        for (int64_t key = 0; key < keys; key += 2) {
            even = larger(even, load(scores[key]));
            odd = larger(odd, load(scores[std::min(key + 1, keys - 1)]));
        }
        const Vector top = larger(even, odd);
        const Vector rescale = fastExp2(maximum - top);
        Vector added{};
        for (int64_t key = 0; key < keys; ++key) {
            const Vector weight = fastExp2(load(scores[key]) - top);
            store(scores[key], weight);
            added += weight;
        }
        maximum = top;
        sum = sum * rescale + added;
        return rescale;
    }
};

void scaleRows(Rows<float> rows, int64_t count, Vector factor) {
    for (int64_t row = 0; row < count; ++row)
        store(rows[row], load(rows[row]) * factor);
}

void attentionPanel(const Sizes& sizes, Rows<const float> query, int64_t count, const PackedHead& key,
                    const PackedHead& value, Rows<float> result, float* logSumExp) {
    const int64_t columns = roundUp(count, lanes);
    const Scratch scratch((2 * sizes.headDim + maxKeys) * step);
    const Rows<float> queries = scratch.rows(step);
    const Rows<float> output = queries.from(sizes.headDim, 0);
    const Rows<float> scores = output.from(sizes.headDim, 0);
    packTransposed(query, count, sizes.headDim, sizes.scale * std::numbers::log2e_v<float>, queries);

    std::array<OnlineSoftmax, maxQueries / lanes> softmaxes{};
    for (OnlineSoftmax& softmax : softmaxes)
        softmax.maximum = filled(std::numeric_limits<float>::lowest());
    for (int64_t first = 0; first < sizes.keys; first += maxKeys) {
        const int64_t keys = std::min(maxKeys, sizes.keys - first);
        multiplyBlock(key.from(first), queries, scores, {keys, sizes.headDim, columns}, Write::Replace);
        for (int64_t column = 0; column < columns; column += lanes)
            scaleRows(output.from(0, column), first > 0 ? sizes.headDim : 0,
                      softmaxes[column / lanes].update(scores.from(0, column), keys));
        multiplyBlock(transposed(value.rows.from(first, 0)), scores, output, {sizes.headDim, keys, columns},
                      first > 0 ? Write::Add : Write::Replace);
    }
    for (int64_t column = 0; column < columns; column += lanes)
        scaleRows(output.from(0, column), sizes.headDim, 1 / softmaxes[column / lanes].sum);
    transposeBlock(Rows<const float>(output), sizes.headDim, count, result);
    for (int64_t index = 0; index < count; ++index) {
        const OnlineSoftmax& softmax = softmaxes[index / lanes];
        logSumExp[index] = softmax.maximum[index % lanes] + std::log2(softmax.sum[index % lanes]);
    }
}

float dot(const float* a, const float* b, int64_t headDim) {
    Vector sum{};
    for (int64_t column = 0; column < headDim; column += lanes)
        sum += load(a + column) * load(b + column);
    return sumOf(sum);
}

// One thread takes a whole head, since every query adds to the gradient of every key.
void attentionHeadBackward(const Sizes& sizes, int64_t head, const Heads& heads, const AttentionOutput& forward,
                           const at::Tensor& gradient, const Heads& result) {
    const int64_t headDim = sizes.headDim;
    const PackedHead key(sizes.rowsOf(heads.key, head), sizes.keys, headDim);
    const PackedHead value(sizes.rowsOf(heads.value, head), sizes.keys, headDim);
    const Scratch gradKeys(sizes.keys * headDim);
    const Scratch gradValues(sizes.keys * headDim);
    const Scratch scratch((3 * headDim + 2 * maxKeys) * step);
    const Rows<float> queries = scratch.rows(step);
    const Rows<float> gradOutputT = queries.from(headDim, 0);
    const Rows<float> gradQueries = gradOutputT.from(headDim, 0);
    const Rows<float> weights = gradQueries.from(headDim, 0);
    const Rows<float> gradScores = weights.from(maxKeys, 0);

    for (int64_t top = 0; top < sizes.queries; top += maxQueries) {
        const int64_t count = std::min(maxQueries, sizes.queries - top);
        const int64_t columns = roundUp(count, lanes);
        const PackedHead query(sizes.rowsOf(heads.query, head).from(top, 0), count, headDim);
        const PackedHead gradOutputRows(sizes.rowsOf(gradient, head).from(top, 0), count, headDim);
        packTransposed(query.rows, count, headDim, sizes.scale * std::numbers::log2e_v<float>, queries);
        packTransposed(gradOutputRows.rows, count, headDim, 1, gradOutputT);
        std::array<float, maxQueries> logSumExp{};
        std::array<float, maxQueries> delta{}; // The paper's D = rowsum(dO * O).
        std::copy_n(forward.logSumExp.const_data_ptr<float>() + head * sizes.queries + top, count, logSumExp.begin());
        const Rows<float> output = sizes.rowsOf(forward.output, head).from(top, 0);
        for (int64_t index = 0; index < count; ++index)
            delta[index] = dot(gradOutputRows.rows[index], output[index], headDim);

        const Write write = top > 0 ? Write::Add : Write::Replace;
        for (int64_t first = 0; first < sizes.keys; first += maxKeys) {
            const int64_t keys = std::min(maxKeys, sizes.keys - first);
            multiplyBlock(key.from(first), queries, weights, {keys, headDim, columns}, Write::Replace);
            multiplyBlock(value.from(first), gradOutputT, gradScores, {keys, headDim, columns}, Write::Replace);
            const float scale = sizes.scale;
            for (int64_t row = 0; row < keys; ++row) {
                for (int64_t column = 0; column < columns; column += lanes) {
                    const Vector weight = fastExp2(load(weights[row] + column) - load(&logSumExp[column]));
                    store(weights[row] + column, weight);
                    store(gradScores[row] + column,
                          weight * scale * (load(gradScores[row] + column) - load(&delta[column])));
                }
            }
            multiplyBlock({weights.first, step}, gradOutputRows.rows, gradValues.rows(headDim).from(first, 0),
                          {keys, count, headDim}, write);
            multiplyBlock({gradScores.first, step}, query.rows, gradKeys.rows(headDim).from(first, 0),
                          {keys, count, headDim}, write);
            multiplyBlock(transposed(key.rows.from(first, 0)), gradScores, gradQueries, {headDim, keys, columns},
                          first > 0 ? Write::Add : Write::Replace);
        }
        transposeBlock(Rows<const float>(gradQueries), headDim, count, sizes.rowsOf(result.query, head).from(top, 0));
    }
    copyBlock(Rows<const float>(gradKeys.rows(headDim)), sizes.keys, headDim, sizes.rowsOf(result.key, head));
    copyBlock(Rows<const float>(gradValues.rows(headDim)), sizes.keys, headDim, sizes.rowsOf(result.value, head));
}

} // namespace

AttentionOutput attention(const Heads& heads) {
    const Sizes sizes(heads);
    AttentionOutput result{at::empty_like(heads.query),
                           at::empty({sizes.batch, sizes.count, sizes.queries}, at::kFloat)};
    const int64_t panels = ceilDiv(sizes.queries, maxQueries);
    const int64_t slices = std::min(panels, ceilDiv(4 * threadCount(), sizes.batch * sizes.count));
    runTasks(sizes.batch * sizes.count * slices, sizes.cycles(), [&](int64_t task) {
        const int64_t head = task / slices;
        const PackedHead key(sizes.rowsOf(heads.key, head), sizes.keys, sizes.headDim);
        const PackedHead value(sizes.rowsOf(heads.value, head), sizes.keys, sizes.headDim);
        for (int64_t top = task % slices * maxQueries; top < sizes.queries; top += slices * maxQueries)
            attentionPanel(sizes, sizes.rowsOf(heads.query, head).from(top, 0),
                           std::min(maxQueries, sizes.queries - top), key, value,
                           sizes.rowsOf(result.output, head).from(top, 0),
                           result.logSumExp.data_ptr<float>() + head * sizes.queries + top);
    });
    return result;
}

Heads attentionBackward(const Heads& heads, const AttentionOutput& forward, const at::Tensor& gradient) {
    const Sizes sizes(heads);
    Heads result{at::empty_like(heads.query), at::empty_like(heads.key), at::empty_like(heads.value)};
    runTasks(sizes.batch * sizes.count, 3 * sizes.cycles(),
             [&](int64_t head) { attentionHeadBackward(sizes, head, heads, forward, gradient, result); });
    return result;
}

} // namespace burnish::cpu
