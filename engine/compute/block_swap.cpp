#include "compute/block_swap.h"

#include "compute/host_to_device.h"

#include <ATen/ATen.h>
#include <ATen/ceil_div.h>
#include <bit>
#include <c10/core/StreamGuard.h>
#include <map>

namespace burnish {
namespace {

constexpr size_t historyLength = 1 << 15; // Several passes of the largest model.
constexpr uint64_t largestSlabBytes = 1UL << 30U;
constexpr int64_t slabAlignment = 256;

c10::Stream currentStream(at::Device device) {
    return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

} // namespace

std::shared_ptr<BlockSwap> BlockSwap::on(at::Device device) {
    static std::mutex mutex;
    static std::map<std::string, std::weak_ptr<BlockSwap>> all;
    const std::scoped_lock lock(mutex);
    std::shared_ptr<BlockSwap> swap = all[device.str()].lock();
    if (!swap)
        all[device.str()] = swap = std::make_shared<BlockSwap>(device);
    return swap;
}

uint64_t BlockSwap::hostBytesFor(uint64_t bytes) {
    return bytes + bytes / 4;
}

BlockSwap::BlockSwap(at::Device device)
    : m_device(device), m_stream(c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device)) {}

BlockSwap::~BlockSwap() {
    try {
        m_stream.synchronize();
    } catch (const c10::Error&) { // NOLINT(bugprone-empty-catch): a GPU that has failed copies nothing more.
    }
}

// LibTorch rounds pinned allocations up to a power of two, so tensors share slabs of such a size.
at::Tensor BlockSwap::keep(const at::Tensor& values) {
    const std::scoped_lock lock(m_mutex);
    m_history.clear(); // The placement is changing, and it would hold on to the old slabs.
    m_next = 0;
    dropCopies();
    const auto bytes = static_cast<int64_t>(values.nbytes());
    if (!m_slab.defined() || m_slab.numel() < bytes) {
        const uint64_t slabBytes =
            std::max(std::bit_ceil(values.nbytes()), std::min(std::bit_floor(m_keptBytes / 4), largestSlabBytes));
        m_slab = pinForUpload(at::empty({static_cast<int64_t>(slabBytes)}, at::kByte), m_device);
    }
    const at::Tensor kept =
        m_slab.slice(0, 0, bytes).view(values.scalar_type()).as_strided(values.sizes(), values.strides());
    m_slab = m_slab.slice(0, at::round_up(bytes, slabAlignment));
    m_keptBytes += bytes;
    return kept.copy_(values);
}

// The target belongs to the current stream, whose earlier work may still use that memory.
void BlockSwap::startCopy(const at::Tensor& kept) {
    Copy copy{kept, at::empty_like(kept, m_device), c10::Event(m_device.type())};
    c10::Event isFree(m_device.type());
    isFree.record(currentStream(m_device));
    isFree.block(m_stream);
    const c10::StreamGuard onOwnStream(m_stream);
    copy.target.copy_(kept, /*non_blocking=*/true);
    copy.done.record(m_stream);
    m_copies.push_back(std::move(copy));
}

at::Tensor BlockSwap::takeFirstCopy() {
    const Copy copy = std::move(m_copies.front());
    m_copies.pop_front();
    copy.done.block(currentStream(m_device));
    return copy.target;
}

void BlockSwap::dropCopies() {
    while (!m_copies.empty())
        takeFirstCopy();
}

// After a wrong guess, it goes on from the latest place whose past is most like the present's.
void BlockSwap::follow(const at::Tensor& kept) {
    const bool wasExpected = m_next < m_history.size() && m_history[m_next].is_same(kept);
    m_history.push_back(kept);
    if (wasExpected) {
        ++m_next;
    } else {
        constexpr size_t longEnough = 4096;
        size_t longest = 0;
        m_next = m_history.size();
        for (size_t end = m_history.size() - 1; end > 0 && longest < longEnough; --end) {
            size_t length = 0;
            while (length < std::min(end, longEnough) &&
                   m_history[end - 1 - length].is_same(m_history[m_history.size() - 1 - length]))
                ++length;
            if (length > longest)
                std::tie(longest, m_next) = std::pair(length, end);
        }
    }
    if (m_history.size() > historyLength) {
        m_history.pop_front();
        m_next -= std::min<size_t>(m_next, 1);
    }
}

at::Tensor BlockSwap::fetch(const at::Tensor& kept) {
    const std::scoped_lock lock(m_mutex);
    if (!m_copies.empty() && !m_copies.front().source.is_same(kept))
        dropCopies();
    if (m_copies.empty())
        startCopy(kept);
    at::Tensor fetched = takeFirstCopy();

    follow(kept);
    uint64_t bytes = 0;
    for (size_t ahead = 0; m_next + ahead < m_history.size(); ++ahead) {
        const at::Tensor& next = m_history[m_next + ahead];
        bytes += ahead > 0 ? next.nbytes() : 0;
        if (bytes > aheadBytesFor(m_keptBytes))
            break;
        if (ahead == m_copies.size())
            startCopy(next);
    }
    return fetched;
}

} // namespace burnish
