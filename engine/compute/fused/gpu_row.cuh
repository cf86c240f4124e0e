// What the formulas need of a GPU. A thread block computes one row, or each of its warps one. The threads take the
// columns in turn.
namespace burnish::formulas {

struct Half {
    explicit Half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
    explicit operator float() const {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }

    unsigned short bits;
};

// Through the read-only cache, so that the compiler may move a load above a store.
template <class Number>
Number load(const Number* from) {
    if constexpr (sizeof(Number) == 1)
        return __builtin_bit_cast(Number, __ldg(reinterpret_cast<const unsigned char*>(from)));
    else if constexpr (sizeof(Number) == 2)
        return __builtin_bit_cast(Number, __ldg(reinterpret_cast<const unsigned short*>(from)));
    else
        return __builtin_bit_cast(Number, __ldg(reinterpret_cast<const unsigned*>(from)));
}

struct Row {
    long long index;

    template <class Body>
    void each(int count, Body body) const {
#pragma unroll 4
        for (int i = threadIdx.x; i < count; i += blockDim.x)
            body(i);
    }

    template <int Length, class Body>
    void eachRun(int columns, Body body) const {
        each(columns, [&](int i) { body(i / Length, i % Length, i % Length + 1); });
    }

    // Every thread gets the result. The order is fixed, so it is deterministic.
    template <class Value, class Term, class Combine>
    Value reduce(int count, Term term, Combine combine) const {
        Value total = 0;
        each(count, [&](int i) { total = combine(total, term(i)); });
        for (int distance = 16; distance > 0; distance /= 2)
            total = combine(total, __shfl_xor_sync(0xFFFFFFFFU, total, distance));
        if (blockDim.x == 32)
            return total;
        __shared__ Value byWarp[32];
        __syncthreads(); // The last reduction's readers are done.
        if (threadIdx.x % 32 == 0)
            byWarp[threadIdx.x / 32] = total;
        __syncthreads();
        total = 0;
        for (int warp = 0; warp < blockDim.x / 32; ++warp)
            total = combine(total, byWarp[warp]);
        return total;
    }

    template <class Term>
    float sum(int count, Term term) const {
        return reduce<float>(count, term, [](float a, float b) { return a + b; });
    }

    template <class Term>
    float mean(int count, Term term) const {
        return sum(count, term) / count;
    }

    template <class Term>
    unsigned max(int count, Term term) const {
        return reduce<unsigned>(count, term, [](unsigned a, unsigned b) { return a > b ? a : b; });
    }

    template <class TermsOf>
    void sumColumns(int rows, int columns, float* sums, TermsOf termsOf) const {
        for (int i = threadIdx.x; i < columns; i += blockDim.x) {
            float total = 0;
#pragma unroll 4
            for (int row = 0; row < rows; ++row)
                total += termsOf(row)(i);
            sums[i] = total;
        }
    }
};

} // namespace burnish::formulas
