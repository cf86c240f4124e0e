#include "compute/cpu/vectors.h"

// Attention a block at a time, with a running softmax (Dao 2023). A block's weights are [keys, queries]: vectors run
// along the queries, so a softmax needs no sum across one, and any number of keys will do. Exponents are to base 2.
namespace burnish::cpu {
namespace {

constexpr int64_t mostQueries = 64;
constexpr int64_t mostKeys = 96;
constexpr int64_t step = mostQueries + 2 * lanes; // An odd number of cache lines.

struct Sizes {
    explicit Sizes(const Heads& heads)
        : batch(heads.query.size(0)), queries(heads.query.size(1)), keys(heads.key.size(1)), count(heads.query.size(2)),
          width(heads.query.size(3)), scale(1 / std::sqrt(static_cast<float>(width))) {}

    // `head` counts through the whole batch.
    Rows<float> rowsOf(const at::Tensor& tensor, int64_t head) const {
        return {tensor.data_ptr<float>() + head / count * tensor.size(1) * count * width + head % count * width,
                count * width};
    }

    int64_t cycles() const { return batch * count * queries * keys * width / 8; }

    int64_t batch;
    int64_t queries;
    int64_t keys;
    int64_t count;
    int64_t width;
    float scale;
};

// One head's rows, side by side. A lone head's are so already.
struct Gathered {
    Gathered(Rows<float> source, int64_t count, int64_t width)
        : room(source.step == width ? 0 : count * width), rows(source) {
        if (source.step == width)
            return;
        rows = room.rows(width);
        copyBlock(Rows<const float>(source), count, width, rows);
    }

    Factors from(int64_t row) const { return {rows[row], rows.step}; }

    Scratch room;
    Rows<float> rows;
};

// Some queries as [width, queries], with zeros up to a whole vector.
void turn(Rows<const float> source, int64_t count, int64_t width, float factor, Rows<float> target) {
    for (int64_t row = 0; row < width; ++row)
        store(target[row] + roundedUp(count, lanes) - lanes, Vector{});
    transposeBlock(source, count, width, target);
    for (int64_t row = 0; row < width && factor != 1; ++row)
        for (int64_t column = 0; column < count; column += lanes)
            store(target[row] + column, load(target[row] + column) * factor);
}

// Of one vector of queries.
struct RunningSoftmax {
    Vector highest;
    Vector sum;

    // Turns scores into weights. Returns the factor that brings what was mixed earlier to their scale.
    Vector take(Rows<float> scores, int64_t keys) {
        Vector even = highest;
        Vector odd = highest;
        for (int64_t key = 0; key < keys; key += 2) {
            even = larger(even, load(scores[key]));
            odd = larger(odd, load(scores[std::min(key + 1, keys - 1)]));
        }
        const Vector top = larger(even, odd);
        const Vector fading = twoToThe(highest - top);
        Vector added{};
        for (int64_t key = 0; key < keys; ++key) {
            const Vector weight = twoToThe(load(scores[key]) - top);
            store(scores[key], weight);
            added += weight;
        }
        highest = top;
        sum = sum * fading + added;
        return fading;
    }
};

void scaleRows(Rows<float> rows, int64_t count, Vector factor) {
    for (int64_t row = 0; row < count; ++row)
        store(rows[row], load(rows[row]) * factor);
}

void attendPanel(const Sizes& sizes, Rows<const float> query, int64_t count, const Gathered& key, const Gathered& value,
                 Rows<float> result, float* logSums) {
    const int64_t columns = roundedUp(count, lanes);
    const Scratch room((2 * sizes.width + mostKeys) * step);
    const Rows<float> queries = room.rows(step);
    const Rows<float> mixed = queries.from(sizes.width, 0);
    const Rows<float> scores = mixed.from(sizes.width, 0);
    turn(query, count, sizes.width, sizes.scale * std::numbers::log2e_v<float>, queries);

    std::array<RunningSoftmax, mostQueries / lanes> softmaxes{};
    for (RunningSoftmax& softmax : softmaxes)
        softmax.highest = filled(std::numeric_limits<float>::lowest());
    for (int64_t first = 0; first < sizes.keys; first += mostKeys) {
        const int64_t keys = std::min(mostKeys, sizes.keys - first);
        multiplyBlock(key.from(first), queries, scores, {keys, sizes.width, columns}, Write::Replace);
        for (int64_t column = 0; column < columns; column += lanes)
            scaleRows(mixed.from(0, column), first > 0 ? sizes.width : 0,
                      softmaxes[column / lanes].take(scores.from(0, column), keys));
        multiplyBlock(transposed(value.rows.from(first, 0)), scores, mixed, {sizes.width, keys, columns},
                      first > 0 ? Write::Add : Write::Replace);
    }
    for (int64_t column = 0; column < columns; column += lanes)
        scaleRows(mixed.from(0, column), sizes.width, 1 / softmaxes[column / lanes].sum);
    transposeBlock(Rows<const float>(mixed), sizes.width, count, result);
    for (int64_t index = 0; index < count; ++index) {
        const RunningSoftmax& softmax = softmaxes[index / lanes];
        logSums[index] = softmax.highest[index % lanes] + std::log2(softmax.sum[index % lanes]);
    }
}

float dot(const float* a, const float* b, int64_t width) {
    Vector sum{};
    for (int64_t column = 0; column < width; column += lanes)
        sum += load(a + column) * load(b + column);
    return sumOf(sum);
}

// One thread takes a whole head, since every query adds to the gradient of every key.
void attendHeadBack(const Sizes& sizes, int64_t head, const Heads& heads, const Attended& attended,
                    const at::Tensor& gradient, const Heads& result) {
    const int64_t width = sizes.width;
    const Gathered key(sizes.rowsOf(heads.key, head), sizes.keys, width);
    const Gathered value(sizes.rowsOf(heads.value, head), sizes.keys, width);
    const Scratch toKeys(sizes.keys * width);
    const Scratch toValues(sizes.keys * width);
    const Scratch room((3 * width + 2 * mostKeys) * step);
    const Rows<float> queries = room.rows(step);
    const Rows<float> toMixed = queries.from(width, 0);
    const Rows<float> toQueries = toMixed.from(width, 0);
    const Rows<float> weights = toQueries.from(width, 0);
    const Rows<float> toScores = weights.from(mostKeys, 0);

    for (int64_t top = 0; top < sizes.queries; top += mostQueries) {
        const int64_t count = std::min(mostQueries, sizes.queries - top);
        const int64_t columns = roundedUp(count, lanes);
        const Gathered query(sizes.rowsOf(heads.query, head).from(top, 0), count, width);
        const Gathered incoming(sizes.rowsOf(gradient, head).from(top, 0), count, width);
        turn(query.rows, count, width, sizes.scale * std::numbers::log2e_v<float>, queries);
        turn(incoming.rows, count, width, 1, toMixed);
        std::array<float, mostQueries> logSums{};
        std::array<float, mostQueries> means{}; // Of the weights' gradients.
        std::copy_n(attended.logSums.const_data_ptr<float>() + head * sizes.queries + top, count, logSums.begin());
        const Rows<float> mixed = sizes.rowsOf(attended.mixed, head).from(top, 0);
        for (int64_t index = 0; index < count; ++index)
            means[index] = dot(incoming.rows[index], mixed[index], width);

        const Write write = top > 0 ? Write::Add : Write::Replace;
        for (int64_t first = 0; first < sizes.keys; first += mostKeys) {
            const int64_t keys = std::min(mostKeys, sizes.keys - first);
            multiplyBlock(key.from(first), queries, weights, {keys, width, columns}, Write::Replace);
            multiplyBlock(value.from(first), toMixed, toScores, {keys, width, columns}, Write::Replace);
            const float scale = sizes.scale;
            for (int64_t row = 0; row < keys; ++row) {
                for (int64_t column = 0; column < columns; column += lanes) {
                    const Vector weight = twoToThe(load(weights[row] + column) - load(&logSums[column]));
                    store(weights[row] + column, weight);
                    store(toScores[row] + column,
                          weight * scale * (load(toScores[row] + column) - load(&means[column])));
                }
            }
            multiplyBlock({weights.first, step}, incoming.rows, toValues.rows(width).from(first, 0),
                          {keys, count, width}, write);
            multiplyBlock({toScores.first, step}, query.rows, toKeys.rows(width).from(first, 0), {keys, count, width},
                          write);
            multiplyBlock(transposed(key.rows.from(first, 0)), toScores, toQueries, {width, keys, columns},
                          first > 0 ? Write::Add : Write::Replace);
        }
        transposeBlock(Rows<const float>(toQueries), width, count, sizes.rowsOf(result.query, head).from(top, 0));
    }
    copyBlock(Rows<const float>(toKeys.rows(width)), sizes.keys, width, sizes.rowsOf(result.key, head));
    copyBlock(Rows<const float>(toValues.rows(width)), sizes.keys, width, sizes.rowsOf(result.value, head));
}

} // namespace

Attended attention(const Heads& heads) {
    const Sizes sizes(heads);
    Attended result{at::empty_like(heads.query), at::empty({sizes.batch, sizes.count, sizes.queries}, at::kFloat)};
    const int64_t panels = partsOf(sizes.queries, mostQueries);
    const int64_t slices = std::min(panels, partsOf(4 * threadCount(), sizes.batch * sizes.count));
    runTasks(sizes.batch * sizes.count * slices, sizes.cycles(), [&](int64_t task) {
        const int64_t head = task / slices;
        const Gathered key(sizes.rowsOf(heads.key, head), sizes.keys, sizes.width);
        const Gathered value(sizes.rowsOf(heads.value, head), sizes.keys, sizes.width);
        for (int64_t top = task % slices * mostQueries; top < sizes.queries; top += slices * mostQueries)
            attendPanel(sizes, sizes.rowsOf(heads.query, head).from(top, 0), std::min(mostQueries, sizes.queries - top),
                        key, value, sizes.rowsOf(result.mixed, head).from(top, 0),
                        result.logSums.data_ptr<float>() + head * sizes.queries + top);
    });
    return result;
}

Heads attendBack(const Heads& heads, const Attended& attended, const at::Tensor& gradient) {
    const Sizes sizes(heads);
    Heads result{at::empty_like(heads.query), at::empty_like(heads.key), at::empty_like(heads.value)};
    runTasks(sizes.batch * sizes.count, 3 * sizes.cycles(),
             [&](int64_t head) { attendHeadBack(sizes, head, heads, attended, gradient, result); });
    return result;
}

} // namespace burnish::cpu
