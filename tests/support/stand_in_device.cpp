#include "support/stand_in_device.h"

#include "compute/backend.h"
#include "support/stand_in_queue.h"

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <atomic>
#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/util/ScopeExit.h>
#include <mutex>
#include <torch/library.h>

namespace burnish::testing {
namespace {

std::atomic<int64_t> reads = 0;

StandInQueue& queue() {
    static StandInQueue only;
    return only;
}

at::Device standIn() {
    return {at::kPrivateUse1, 0};
}

struct Ledger {
    std::mutex mutex;
    uint64_t usedBytes = 0;
    uint64_t reservedBytes = 0;
    uint64_t peakBytes = 0;
};

Ledger& ledger() {
    static Ledger only;
    return only;
}

// The CPU storage that holds a tensor's bytes, which count as the device's for as long as it lives.
class Block {
public:
    explicit Block(at::Storage storage) : m_storage(std::move(storage)), m_bytes(m_storage.nbytes()) {
        const StandInMemory& memory = standInMemory();
        if (memory.onAllocation)
            memory.onAllocation();
        const std::scoped_lock lock(ledger().mutex);
        TORCH_CHECK_WITH(OutOfMemoryError,
                         ledger().usedBytes + m_bytes + memory.othersBytes + memory.hiddenBytes <= memory.totalBytes,
                         "CUDA out of memory. Tried to allocate ", m_bytes, " bytes");
        ledger().usedBytes += m_bytes;
        ledger().reservedBytes = std::max(ledger().reservedBytes, ledger().usedBytes);
        ledger().peakBytes = std::max(ledger().peakBytes, ledger().usedBytes);
    }
    ~Block() {
        const std::scoped_lock lock(ledger().mutex);
        ledger().usedBytes -= m_bytes;
    }
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;

    const at::Storage& storage() const { return m_storage; }

private:
    at::Storage m_storage;
    uint64_t m_bytes;
};

// A storage's pointer leads outside the address space. Its context is the Block.
at::DataPtr hidden(const at::Storage& onHost) {
    const uintptr_t address = reinterpret_cast<uintptr_t>(onHost.data()) | uintptr_t{1} << 54U;
    return {std::bit_cast<void*>(address), new Block(onHost),
            [](void* context) { delete static_cast<Block*>(context); }, standIn()};
}

at::Tensor viewLike(const at::Tensor& tensor, at::Storage storage, at::DispatchKey backend) {
    auto view =
        at::detail::make_tensor<at::TensorImpl>(std::move(storage), at::DispatchKeySet(backend), tensor.dtype());
    view.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(), tensor.storage_offset());
    return view;
}

// The same memory, as a CPU kernel takes it.
at::Tensor hostView(const at::Tensor& tensor) {
    if (tensor.is_cpu())
        return tensor;
    const auto* block = static_cast<Block*>(tensor.storage().data_ptr().get_context());
    return viewLike(tensor, block->storage(), at::DispatchKey::CPU);
}

// The value, with each tensor in it changed.
at::IValue mapTensors(const at::IValue& value, const std::function<at::Tensor(const at::Tensor&)>& change) {
    if (value.isTensor() && value.toTensor().defined())
        return change(value.toTensor());
    if (!value.isList())
        return value;
    const c10::impl::GenericList list(value.toList().elementType());
    for (const at::IValue& item : value.toListRef())
        list.push_back(mapTensors(item, change));
    return list;
}

// Takes one operator's arguments to the CPU, and its results back.
class Crossing {
public:
    explicit Crossing(const at::FunctionSchema& schema) : m_schema(schema) {}

    at::IValue toHost(const at::IValue& value, const at::Argument& argument) {
        TORCH_CHECK(!value.isGenerator(), m_schema.name(), " mixes devices: its generator is the CPU's");
        if (value.isDevice())
            return at::Device(at::kCPU);
        // CUDA takes these from the CPU too: a list of indices, and a single number that is only read.
        const bool isIndices = value.isOptionalTensorList();
        const bool isOperand = value.isTensor() && argument.alias_info() == nullptr;
        return mapTensors(value, [&](const at::Tensor& tensor) {
            if (!tensor.is_cpu())
                return m_arguments.emplace_back(tensor, hostView(tensor)).second;
            TORCH_CHECK(isIndices || (isOperand && tensor.dim() == 0), m_schema.name(), " mixes devices: `",
                        argument.name(), "` is on the CPU");
            return tensor;
        });
    }

    at::Tensor toDevice(const at::Tensor& result) const {
        for (const auto& [onDevice, onHost] : m_arguments)
            if (result.is_same(onHost))
                return onDevice;
        for (const auto& [onDevice, onHost] : m_arguments)
            if (result.is_alias_of(onHost))
                return viewLike(result, onDevice.storage(), at::DispatchKey::PrivateUse1);
        return viewLike(result, {{}, result.storage().nbytes(), hidden(result.storage())},
                        at::DispatchKey::PrivateUse1);
    }

    // A kernel may resize what it writes to.
    void followResizes() const {
        for (const auto& [onDevice, onHost] : m_arguments) {
            if (onDevice.storage().nbytes() != onHost.storage().nbytes()) {
                onDevice.storage().set_data_ptr_noswap(hidden(onHost.storage()));
                onDevice.storage().set_nbytes(onHost.storage().nbytes());
            }
            if (onDevice.sizes() != onHost.sizes() || onDevice.strides() != onHost.strides())
                onDevice.unsafeGetTensorImpl()->set_sizes_and_strides(onHost.sizes(), onHost.strides());
        }
    }

private:
    const at::FunctionSchema& m_schema;
    std::vector<std::pair<at::Tensor, at::Tensor>> m_arguments; // On the device, and as the CPU sees it.
};

// As item() does, and nonzero() for the size of its result. Indexing has the second tag only for the sake of masks.
bool readsValues(const c10::OperatorHandle& operation) {
    return operation.hasTag(at::Tag::data_dependent_output) ||
           (operation.hasTag(at::Tag::dynamic_output_shape) && operation.schema().name() != "aten::index");
}

std::vector<at::Tensor> tensorsIn(std::span<const at::IValue> values) {
    std::vector<at::Tensor> tensors;
    for (const at::IValue& value : values)
        mapTensors(value, [&](const at::Tensor& tensor) { return tensors.emplace_back(tensor); });
    return tensors;
}

// The kernel runs once now, since only it knows its results' shapes. What it has written is then taken back.
void captureKernel(const c10::OperatorHandle& operation, at::Stack* stack, size_t first) {
    const at::Stack arguments(stack->begin() + static_cast<int64_t>(first), stack->end());
    std::vector<std::pair<at::Tensor, at::Tensor>> overwritten;
    for (size_t index = 0; index < arguments.size(); ++index)
        if (const auto* alias = operation.schema().arguments()[index].alias_info();
            alias != nullptr && alias->isWrite())
            for (const at::Tensor& tensor : tensorsIn({&arguments[index], 1}))
                overwritten.emplace_back(tensor, tensor.clone());
    operation.redispatchBoxed(at::DispatchKeySet(at::DispatchKey::CPU), stack);
    for (const auto& [tensor, before] : overwritten)
        if (tensor.is_same_size(before))
            tensor.copy_(before);
    queue().submit([operation, arguments, results = tensorsIn(std::span(*stack).subspan(first))] {
        at::Stack again = arguments;
        operation.redispatchBoxed(at::DispatchKeySet(at::DispatchKey::CPU), &again);
        for (size_t index = 0; const at::Tensor& result : tensorsIn(again))
            if (const at::Tensor& target = results.at(index++); !target.is_same(result))
                target.copy_(result);
    });
}

void runOnHost(const c10::OperatorHandle& operation, at::Stack* stack) {
    const at::FunctionSchema& schema = operation.schema();
    const size_t first = stack->size() - schema.arguments().size();
    Crossing crossing(schema);
    std::vector<at::Tensor> operands;
    for (size_t index = first; index < stack->size(); ++index) {
        stack->at(index) = crossing.toHost(stack->at(index), schema.arguments()[index - first]);
        if (!schema.arguments()[index - first].is_out())
            std::ranges::move(tensorsIn({&stack->at(index), 1}), std::back_inserter(operands));
    }
    TORCH_CHECK(!queue().captured || !readsValues(operation), schema.name(), " reads the device during a capture");
    reads += readsValues(operation) ? 1 : 0;

    const at::AutoDispatchBelowADInplaceOrView belowAutograd;
    const bool launches = StandInQueue::isKernel(schema.name());
    if (launches && queue().captured)
        captureKernel(operation, stack, first);
    else
        operation.redispatchBoxed(at::DispatchKeySet(at::DispatchKey::CPU), stack);
    crossing.followResizes();
    if (launches) {
        queue().noteKernel();
        std::ranges::move(tensorsIn(std::span(*stack).subspan(first)), std::back_inserter(operands));
        queue().count(schema.name(), operands);
    }
    for (at::IValue& result : std::span(*stack).subspan(first))
        result = mapTensors(result, [&](const at::Tensor& tensor) { return crossing.toDevice(tensor); });
}

at::Tensor copyBetween(const at::Tensor& source, const at::Tensor& target, bool /*nonBlocking*/) {
    TORCH_CHECK(!queue().captured || (!source.is_cpu() && !target.is_cpu()),
                "a copy involves the host during a capture");
    reads += target.is_cpu() ? 1 : 0;
    queue().count("aten::copy_", {source, target});
    queue().submit([from = hostView(source), to = hostView(target)] { to.copy_(from); });
    return target;
}

void launchFused(const KernelCall& call) {
    KernelCall onHost = call;
    for (std::vector<at::Tensor>* tensors : {&onHost.inputs, &onHost.outputs}) {
        for (at::Tensor& tensor : *tensors) {
            TORCH_CHECK(!tensor.defined() || !tensor.is_cpu(), "a fused kernel mixes devices");
            tensor = tensor.defined() ? hostView(tensor) : tensor;
        }
    }
    std::vector<at::Tensor> operands = call.inputs;
    operands.insert(operands.end(), call.outputs.begin(), call.outputs.end());
    queue().count("fused", operands);
    queue().submit([onHost] {
        launchOnHost(onHost);
        if (standInFaults().breaksFusedKernels)
            onHost.outputs.front().zero_();
    });
}

// Its graphs share a pool, which keeps the most memory that any of them has needed.
struct Recorder final : GraphRecorder {
    at::Tensor pool;

    void warmUp(const Work& work) override { work(); }

    Work capture(const Work& work) override {
        TORCH_CHECK(!standInFaults().refusesCapture, "CUDA error: operation not permitted when stream is capturing");
        const int64_t poolBytes = pool.defined() ? std::exchange(pool, {}).numel() : 0;
        const uint64_t earlierPeak = takeStandInPeakBytes();
        queue().captured.emplace();
        const auto endCapture = c10::make_scope_exit([] { queue().captured.reset(); });
        work();
        const auto neededBytes = static_cast<int64_t>(ledger().peakBytes - ledger().usedBytes);
        ledger().peakBytes = std::max(ledger().peakBytes, earlierPeak);
        pool = at::empty({std::max(poolBytes, neededBytes)}, at::device(standIn()).dtype(at::kByte));
        return [steps = *queue().captured] {
            ++queue().counts.replays;
            for (const Work& step : std::span(steps).first(steps.size() / (standInFaults().breaksReplays ? 2 : 1)))
                step();
        };
    }
};

// As on a GPU, it keeps no matrix of scores, unless the mask is trained.
at::Tensor attendFused(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                       const std::optional<at::Tensor>& mask, double dropout, bool isCausal,
                       std::optional<double> scale, bool /*grouped*/) {
    if (mask && mask->requires_grad())
        return std::get<0>(
            at::_scaled_dot_product_attention_math(query, key, value, mask, dropout, isCausal, {}, scale));
    return std::get<0>(
        at::_scaled_dot_product_flash_attention_for_cpu(query, key, value, dropout, isCausal, mask, scale));
}

void registerKernels() {
    static torch::Library composites(torch::Library::IMPL, "aten", at::DispatchKey::AutogradPrivateUse1, __FILE__,
                                     __LINE__);
    composites.impl("scaled_dot_product_attention", attendFused);
    static torch::Library library(torch::Library::IMPL, "aten", at::DispatchKey::PrivateUse1, __FILE__, __LINE__);
    library.impl("_copy_from", copyBetween);
    // By name, since a fallback would come after LibTorch's own generic kernels, and those for convolutions only throw.
    c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
    for (const at::OperatorName& name : dispatcher.getAllOpNames())
        if (name.getNamespace() == "aten" && (dispatcher.findOp(name)->hasKernelForDispatchKey(at::DispatchKey::CPU) ||
                                              name.name.starts_with("aten::convolution")))
            library.impl(c10::toString(name).c_str(), torch::CppFunction::makeFromBoxedFunction<runOnHost>());
}

template <bool toFp32>
void runCast(const c10::OperatorHandle& operation, at::Stack* stack) {
    const c10::impl::ExcludeDispatchKeyGuard onlyOnce(at::DispatchKey::AutocastPrivateUse1);
    const at::ScalarType type = toFp32 ? at::kFloat : at::autocast::get_autocast_dtype(at::kPrivateUse1);
    for (at::IValue& value : std::span(*stack).last(operation.schema().arguments().size()))
        value = mapTensors(
            value, [&](const at::Tensor& tensor) { return at::autocast::cached_cast(type, tensor, at::kPrivateUse1); });
    operation.callBoxed(stack);
}

// By CUDA's lists of operators, which differ from the CPU's.
void registerAutocast() {
    constexpr auto key = at::DispatchKey::AutocastPrivateUse1;
    static torch::Library others(torch::Library::IMPL, "_", key, __FILE__, __LINE__);
    static torch::Library library(torch::Library::IMPL, "aten", key, __FILE__, __LINE__);
    others.fallback(torch::CppFunction::makeFallthrough());
    // NOLINTBEGIN(bugprone-suspicious-missing-comma): a name and its overload are joined on purpose.
#define NAME_OF(operation, ...) #operation __VA_OPT__("." #__VA_ARGS__),
    for (const char* name : {AT_FORALL_LOWER_PRECISION_FP(NAME_OF)})
        library.impl(name, torch::CppFunction::makeFromBoxedFunction<runCast<false>>());
    for (const char* name : {AT_FORALL_FP32(NAME_OF) AT_FORALL_FP32_SET_OPT_DTYPE(NAME_OF)})
        library.impl(name, torch::CppFunction::makeFromBoxedFunction<runCast<true>>());
#undef NAME_OF
    // NOLINTEND(bugprone-suspicious-missing-comma)
}

// One device, whose main stream's work is done as soon as it is asked for. An event is a count of the side stream's.
struct Guard final : c10::impl::NoOpDeviceGuardImpl<at::kPrivateUse1> {
    static at::Stream stream(c10::StreamId id) noexcept { return at::Stream(at::Stream::UNSAFE, standIn(), id); }

    at::Device getDevice() const override { return standIn(); }
    at::Device exchangeDevice(at::Device) const override { return standIn(); }
    at::Stream getStream(at::Device) const noexcept override { return stream(StandInQueue::currentStream); }
    at::Stream getStreamFromGlobalPool(at::Device, bool) const override { return stream(1); }
    at::Stream exchangeStream(at::Stream next) const noexcept override {
        return stream(std::exchange(StandInQueue::currentStream, next.id()));
    }
    void record(void** event, const at::Stream& on, at::DeviceIndex, c10::EventFlag) const override {
        *event = std::bit_cast<void*>(on.id() == 0 ? 0 : queue().sideWorkQueued);
    }
    void block(void* event, const at::Stream&) const override { queue().finishSideWork(std::bit_cast<int64_t>(event)); }
    void synchronizeStream(const at::Stream&) const override { queue().finishSideWork(queue().sideWorkQueued); }
};

// Tensors come from the CPU's kernels, so this only reports.
struct Allocator final : c10::DeviceAllocator {
    at::DataPtr allocate(size_t bytes) override {
        return hidden({{}, static_cast<int64_t>(bytes), c10::GetCPUAllocator(), true});
    }
    void copy_data(void*, const void*, size_t) const override { TORCH_CHECK(false, "its memory cannot be read"); }
    bool initialized() override { return true; }
    void recordStream(const at::DataPtr&, at::Stream) override {}
    void resetAccumulatedStats(at::DeviceIndex) override {}
    void resetPeakStats(at::DeviceIndex) override {}

    void emptyCache(c10::MempoolId_t) override {
        const std::scoped_lock lock(ledger().mutex);
        ledger().reservedBytes = ledger().usedBytes;
    }

    c10::CachingDeviceAllocator::DeviceStats getDeviceStats(at::DeviceIndex) override {
        c10::CachingDeviceAllocator::DeviceStats stats;
        stats.reserved_bytes[0].current = static_cast<int64_t>(standInReservedBytes());
        return stats;
    }

    std::pair<size_t, size_t> getMemoryInfo(at::DeviceIndex) override {
        const uint64_t total = standInMemory().totalBytes;
        return {total - std::min(total, standInMemory().othersBytes + standInReservedBytes()), total};
    }
};

struct PinnedAllocator final : c10::Allocator {
    at::DataPtr allocate(size_t bytes) override {
        TORCH_CHECK(standInMemory().canPin, "CUDA error: out of memory");
        return c10::GetCPUAllocator()->allocate(bytes);
    }
    void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
};

struct Hooks final : at::PrivateUse1HooksInterface {
    bool isBuilt() const override { return true; }
    bool isAvailable() const override { return true; }
    bool hasPrimaryContext(at::DeviceIndex) const override { return true; }
    c10::Allocator* getPinnedMemoryAllocator() const override {
        static PinnedAllocator allocator;
        return &allocator;
    }
};

} // namespace

void registerStandIn() {
    static const Guard guard;
    static Hooks hooks;
    static Allocator allocator;
    c10::SetAllocator(at::kPrivateUse1, &allocator);
    c10::register_privateuse1_backend(standInName);
    const c10::impl::DeviceGuardImplRegistrar registrar(at::kPrivateUse1, &guard);
    at::RegisterPrivateUse1HooksInterface(&hooks);
    registerKernels();
    registerAutocast();
    backendOf(standIn()) = {launchFused, [](at::Device) { return std::make_unique<Recorder>(); }};
}

StandInMemory& standInMemory() {
    static StandInMemory memory;
    return memory;
}

uint64_t standInReservedBytes() {
    const std::scoped_lock lock(ledger().mutex);
    return ledger().reservedBytes;
}

uint64_t takeStandInPeakBytes() {
    const std::scoped_lock lock(ledger().mutex);
    return std::exchange(ledger().peakBytes, ledger().usedBytes);
}

StandInFaults& standInFaults() {
    static StandInFaults faults;
    return faults;
}

StandInWork takeStandInWork() {
    return std::exchange(queue().counts, {});
}

int64_t standInReads() {
    return reads;
}

} // namespace burnish::testing
