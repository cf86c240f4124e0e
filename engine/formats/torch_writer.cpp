#include "core/bulk_writer.h"
#include "core/text.h"
#include "formats/torch_file.h"
#include "formats/torch_objects.h"

#include <caffe2/serialize/inline_container.h>
#include <cassert>

namespace burnish {
namespace {

// Writes only the opcodes that torch.load takes with weights_only=True.
class Pickler {
public:
    Pickler() { add(Opcode::Proto).m_bytes += '\2'; }

    const std::string& bytes() const { return m_bytes; }

    Pickler& add(Opcode opcode) {
        m_bytes += static_cast<char>(opcode);
        return *this;
    }

    Pickler& text(std::string_view words) {
        add(Opcode::BinUnicode).addBits(static_cast<uint32_t>(words.size())).m_bytes += words;
        return *this;
    }

    Pickler& integer(int64_t value) { return add(Opcode::Long1).addBits(uint8_t{sizeof value}).addBits(value); }

    Pickler& integers(const Shape& values) {
        add(Opcode::Mark);
        for (const int64_t value : values)
            integer(value);
        return add(Opcode::Tuple);
    }

    Pickler& global(std::string_view module, std::string_view name) {
        add(Opcode::Global).m_bytes += concat(module, "\n", name, "\n");
        return *this;
    }

private:
    Pickler& addBits(auto value) {
        m_bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
        return *this;
    }

    std::string m_bytes;
};

// Each tensor has a storage of its own, keyed by its index in the dict.
std::string pickleOf(const LazyTensors& tensors) {
    using enum Opcode;
    Pickler pickler;
    pickler.add(EmptyDict);
    for (int64_t key = 0; const auto& [name, tensor] : tensors) {
        const auto* type = std::ranges::find(torchTypes, tensor.type, &TorchType::type);
        assert(type != torchTypes.end());
        pickler.text(name).global("torch._utils", "_rebuild_tensor_v2").add(Mark);
        pickler.add(Mark).text("storage").global("torch", type->storage).text(toText(key++)).text("cpu");
        pickler.integer(tensor.values()).add(Tuple).add(BinPersId);
        pickler.integer(0).integers(tensor.shape).integers(rowMajorStrides(tensor.shape)).add(NewFalse);
        pickler.global("collections", "OrderedDict").add(EmptyTuple).add(Reduce); // No hooks.
        pickler.add(Tuple).add(Reduce).add(SetItem);
    }
    return pickler.add(Stop).bytes();
}

} // namespace

void writeTorchFile(const fs::path& path, const LazyTensors& tensors) {
    BulkWriter file(path);
    // LibTorch's writer calls back from C and from its destructor, so it must never see a failure.
    std::exception_ptr failed;
    caffe2::serialize::PyTorchStreamWriter zip([&](const void* bytes, size_t count) {
        try {
            if (!failed)
                file.add({static_cast<const char*>(bytes), count});
        } catch (...) {
            failed = std::current_exception();
        }
        return count;
    });
    const auto add = [&](const std::string& name, std::string_view bytes) {
        zip.writeRecord(name, bytes.data(), bytes.size());
    };
    add("data.pkl", pickleOf(tensors));
    add("byteorder", "little");
    for (int64_t key = 0; const auto& [name, tensor] : tensors)
        if (!failed)
            add(concat("data/", key++), bytesOf(tensor.read()));
    zip.writeEndOfFile();
    if (failed)
        std::rethrow_exception(failed);
    file.finish();
}

} // namespace burnish
