#include "train/workers/worker_message.h"

#include "core/binary_packer.h"
#include "core/text.h"

#include <ATen/ATen.h>
#include <bit>

namespace burnish {
namespace {

// Each type lists its fields once, and an Archive either writes or reads them.
class Archive {
public:
    Archive() = default;
    explicit Archive(std::string_view bytes) : m_source(bytes) {}

    const std::string& bytes() const { return m_packer.bytes(); }

    template <class... Values>
    void serialise(Values&... values) {
        (field(values), ...);
    }

private:
    void field(LoadMessage& message) {
        serialise(message.recipe, message.threads, message.allowsFusedKernels, message.streamedBytes);
    }
    void field(LoadReport& report) { serialise(report.model, report.numerics, report.isOnGpu); }
    void field(StateMessage& message) { serialise(message.weights, message.optimizer, message.alphas, message.scaler); }
    void field(EncodeMessage& message) { serialise(message.input); }
    void field(StepMessage& message) { serialise(message.step, message.lrFactor, message.batch); }
    void field(PlainLayersMessage& message) { serialise(message.layers); }
    void field(LossScaler& scaler) { serialise(scaler.scale, scaler.goodSteps); }
    void field(Image& image) { serialise(image.size, image.rgb, image.rgba); }
    void field(Prompt& prompt) { serialise(prompt.text, prompt.isNegative, prompt.references); }
    void field(Example& each) {
        serialise(each.latents, each.noise, each.time, each.caption, each.text, each.cropInfo, each.mask,
                  each.isRegularisation, each.rngKey, each.references, each.referenceImages, each.perturbation);
    }

    // These two return what they write, or else what they read.
    template <Packable Value>
    Value scalar(const Value& value) {
        if (m_source)
            return m_source->take<Value>();
        m_packer.add(value);
        return value;
    }

    std::string_view block(std::string_view bytes) {
        if (m_source)
            return m_source->takeText();
        m_packer.add(bytes);
        return bytes;
    }

    template <class Value>
        requires std::integral<Value> || std::is_aggregate_v<Value>
    void field(Value& value) {
        value = scalar(value);
    }

    void field(double& value) { value = std::bit_cast<double>(scalar(std::bit_cast<uint64_t>(value))); }
    void field(std::string& text) { text = block(text); }

    void field(std::vector<uint8_t>& bytes) {
        if (const std::string_view read = block({reinterpret_cast<const char*>(bytes.data()), bytes.size()}); m_source)
            bytes.assign(read.begin(), read.end());
    }

    void field(at::Tensor& tensor) {
        if (!scalar(tensor.defined()))
            return;
        Shape shape = tensor.sizes().vec();
        field(shape);
        const at::ScalarType type = scalar(tensor.scalar_type());
        tensor = m_source ? at::empty(shape, type) : tensor.cpu().contiguous();
        if (const std::string_view bytes = block(bytesOf(tensor)); m_source)
            bytes.copy(static_cast<char*>(tensor.data_ptr()), tensor.nbytes());
    }

    template <class Item>
    void field(std::optional<Item>& item) {
        if (scalar(item.has_value()))
            field(item ? *item : item.emplace());
    }

    template <class Item>
    void field(std::vector<Item>& items) {
        items.resize(scalar(items.size()));
        for (Item& item : items)
            field(item);
    }

    template <class Item>
    void field(std::map<std::string, Item>& items) {
        std::vector<std::string> names;
        names.reserve(items.size());
        for (const auto& [name, item] : items)
            names.push_back(name);
        field(names);
        for (const std::string& name : names)
            field(items[name]);
    }

    template <class... Kinds>
    void field(std::variant<Kinds...>& value) {
        if (const size_t kind = scalar(value.index()); m_source)
            value = std::array<std::variant<Kinds...>, sizeof...(Kinds)>{Kinds()...}.at(kind);
        std::visit([this](auto& held) { this->field(held); }, value);
    }

    Packer m_packer;
    std::optional<Unpacker> m_source;
};

} // namespace

std::string describeForEncodings(const NumericsFingerprint& numerics) {
    return concat(numerics.device, " ", numerics.processorFeatures, " ", numerics.libTorch, " ", numerics.threads,
                  numerics.usesFusedKernels ? " fused" : " plain");
}

LoadReport LoadReport::of(const Family& model, const NumericsFingerprint& numerics) {
    LoadReport report{.numerics = describeForEncodings(numerics), .isOnGpu = model.device().is_cuda()};
    for (const auto& [component, fingerprint] : model.fingerprints())
        report.model += concat(component, " ", fingerprint, "\n");
    return report;
}

template <class Message>
std::string pack(Message message) {
    Archive archive;
    archive.serialise(message);
    return archive.bytes();
}

template <class Message>
Message unpack(std::string_view bytes) {
    Message message;
    Archive(bytes).serialise(message);
    return message;
}

template std::string pack(WorkerMessage);
template std::string pack(LoadReport);
template std::string pack(NamedTensors);
template WorkerMessage unpack(std::string_view);
template LoadReport unpack(std::string_view);
template NamedTensors unpack(std::string_view);

} // namespace burnish
