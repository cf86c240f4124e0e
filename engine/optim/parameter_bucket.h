#pragma once

#include "formats/named_tensors.h"

#include <functional>
#include <span>

namespace burnish {

// Trained tensors of one shape that lie one after another in memory, so that one operator serves them all.
struct Stack {
    std::span<const std::string> names;
    at::Tensor weights; // [names, ...]
    at::Tensor gradients;
};

// Trained tensors in one flat buffer, of which each becomes a view, with their gradients in another.
class ParameterBucket {
public:
    // In this order. Neighbours of one shape and suffix make a stack.
    explicit ParameterBucket(const std::vector<std::pair<std::string, at::Tensor>>& tensors);
    ~ParameterBucket();
    ParameterBucket(const ParameterBucket&) = delete;
    ParameterBucket& operator=(const ParameterBucket&) = delete;

    const std::vector<std::string>& names() const { return m_names; }
    const at::Tensor& weights() const { return m_weights; }
    // That tensor's part of any buffer of this layout.
    at::Tensor viewOf(const at::Tensor& flat, size_t index) const;

    // Autograd's gradients are moved here as they arrive. It takes memory, as zeros, from its first use on.
    const at::Tensor& gradients();
    void dropGradients() { m_gradients.reset(); }
    // For a gradient that does not come through autograd.
    void markReached(size_t index);
    // Whether the loss has ever reached that tensor. One that it has not is left alone, as by torch.optim.
    bool isReached(size_t index) const { return m_slots[index].isReached; }
    void setOnGradient(std::function<void()> onGradient) { m_onGradient = std::move(onGradient); }

    std::vector<Stack> stacks() const; // Without gradients.
    // Only of the reached tensors, and split wherever their counts of updates differ.
    std::vector<Stack> stacksToUpdate();
    void setUpdateCounts(std::span<const float> counts);

private:
    struct Slot {
        at::Tensor tensor;
        int64_t offset = 0;
        bool startsStack = false;
        bool isReached = false;
        float updates = 0; // When the bucket was made.
    };

    Stack stackOf(size_t first, size_t end, const at::Tensor& gradients) const;

    std::vector<std::string> m_names;
    std::vector<Slot> m_slots;
    at::Tensor m_weights;
    at::Tensor m_gradients;
    std::function<void()> m_onGradient;
};

// `count` tensors that lie one after another in memory, from `first` on: [count, ...]
at::Tensor stackFrom(const at::Tensor& first, int64_t count);

} // namespace burnish
