#pragma once

#include <algorithm>
#include <c10/util/Half.h>

// What the formulas need of the host. One thread computes a row, in loops that the compiler vectorises.
namespace burnish::formulas {

using Half = c10::Half;

template <class Number>
Number load(const Number* from) {
    return *from;
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): formulas call them on a row, as on a GPU.
struct Row {
    long long index;

    template <class Body>
    void each(int count, Body body) const {
#pragma omp simd
        for (int i = 0; i < count; ++i)
            body(i);
    }

    // body(run, first, end) takes those places of a run of neighbouring columns.
    template <int Length, class Body>
    void eachRun(int columns, Body body) const {
        for (int run = 0; run < columns / Length; ++run)
            body(run, 0, Length);
    }

    template <class Term>
    float sum(int count, Term term) const {
        float total = 0;
#pragma omp simd reduction(+ : total)
        for (int i = 0; i < count; ++i)
            total += term(i);
        return total;
    }

    template <class Term>
    float mean(int count, Term term) const {
        return sum(count, term) / static_cast<float>(count);
    }

    template <class Term>
    unsigned max(int count, Term term) const {
        unsigned largest = 0;
        for (int i = 0; i < count; ++i)
            largest = std::max(largest, term(i));
        return largest;
    }

    // sums[i] is the sum over the rows of termsOf(row)(i).
    template <class TermsOf>
    void sumColumns(int rows, int columns, float* sums, TermsOf termsOf) const {
        std::fill_n(sums, columns, 0.0F);
        for (int row = 0; row < rows; ++row)
            each(columns, [=, term = termsOf(row)](int i) { sums[i] += term(i); });
    }
};
// NOLINTEND(readability-convert-member-functions-to-static)

} // namespace burnish::formulas
