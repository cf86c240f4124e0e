#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Event.h>
#include <deque>
#include <mutex>

namespace burnish {

// Keeps frozen weights in pinned RAM, and copies them to a device ahead of their use, on a stream of its own. It learns
// the order from earlier passes. Only the speed depends on a right guess.
class BlockSwap {
public:
    // The one for that device, which lives as long as anyone holds it.
    static std::shared_ptr<BlockSwap> on(at::Device device);
    // The RAM that tensors of this many bytes take in all, with the slabs' unused ends.
    static uint64_t hostBytesFor(uint64_t bytes);
    // The VRAM that copies on their way then take, beyond the next one.
    static uint64_t aheadBytesFor(uint64_t bytes) { return std::min(bytes / 16, uint64_t{128} << 20U); }

    explicit BlockSwap(at::Device device);
    ~BlockSwap();
    BlockSwap(const BlockSwap&) = delete;
    BlockSwap& operator=(const BlockSwap&) = delete;

    // A copy of a dense tensor in a pinned slab, with its strides.
    at::Tensor keep(const at::Tensor& values);
    // Of a tensor from keep(): its copy on the device, ready for the current stream.
    at::Tensor fetch(const at::Tensor& kept);

private:
    struct Copy {
        at::Tensor source;
        at::Tensor target;
        c10::Event done;
    };

    void startCopy(const at::Tensor& kept);
    at::Tensor takeFirstCopy();
    void dropCopies();
    void follow(const at::Tensor& kept);

    at::Device m_device;
    c10::Stream m_stream;
    std::mutex m_mutex;
    at::Tensor m_slab; // What is left of the newest.
    uint64_t m_keptBytes = 0;
    std::deque<Copy> m_copies;
    std::deque<at::Tensor> m_history; // The latest fetches.
    size_t m_next = 0;                // Where in them the next fetch is expected.
};

} // namespace burnish
