#include "formats/torch_objects.h"

#include "core/text.h"

namespace burnish {
namespace {

using Kind = PickleValue::Kind;

constexpr size_t maxLevels = 64;
constexpr size_t maxNameBytes = 100; // Of a class, a type or a storage.
constexpr uint64_t maxTreeBytes = 256 << 20;
constexpr uint64_t bytesPerTensor = 1024; // Of the tree, and of the tables that are made from it.
// Limits on how far shared or expanded views may exceed the file's size.
constexpr uint64_t spareBytes = 16 << 20;
constexpr uint64_t maxSharing = 16;

template <class Value>
Value fromBytes(std::string_view bytes) {
    Value value{};
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
}

// Protocol 2 writes bytes as _codecs.encode(text, "latin1").
std::string shortBytes(const PickleValue& value) {
    if (value.name() != "encode")
        return value.text.substr(0, maxNameBytes);
    std::string bytes;
    int high = 0;
    for (const unsigned char letter : value.argument(0).text.substr(0, maxNameBytes)) {
        if (letter >= 0xC0)
            high = letter << 6;
        else
            bytes += static_cast<char>(letter < 0x80 ? letter : high | (letter & 0x3F));
    }
    return bytes;
}

// A schedule that calls NumPy leaves its numbers in the optimiser.
SavedValue numpyScalar(const PickleValue& call) {
    const std::string& type = call.argument(0).argument(0).text;
    const std::string bytes = shortBytes(call.argument(1));
    if (type == "f8" || type == "f4")
        return {"", type == "f8" ? fromBytes<double>(bytes) : fromBytes<float>(bytes)};
    if (type == "i8" || type == "i4")
        return {"", type == "i8" ? fromBytes<int64_t>(bytes) : fromBytes<int32_t>(bytes)};
    return {};
}

// Anything but an integer becomes -1, which no layout accepts.
int64_t integerOf(const PickleValue& value) {
    return value.kind == Kind::Integer ? value.integer : -1;
}

Shape integersOf(const PickleValue& tuple) {
    const PickleValue& list = tuple.name() == "Size" ? tuple.argument(0) : tuple;
    if (list.kind != Kind::List || list.items.size() > maxLevels)
        return {-1};
    Shape integers;
    for (const PickleValue* item : list.items)
        integers.push_back(integerOf(*item));
    return integers;
}

std::string keyOf(const PickleValue& key) {
    if (key.kind == Kind::Integer)
        return toText(key.integer);
    return key.kind == Kind::Text ? key.text : "";
}

class Rebuilder {
public:
    Rebuilder(const Storages& storages, const fs::path& path)
        : m_storages(storages), m_path(path), m_readBudgetBytes(spareBytes + maxSharing * stampOf(path).bytes) {}

    // `pathBytes` is the length of the dotted name that leads here.
    SavedValue rebuild(const PickleValue& value, size_t pathBytes) {
        chargeBudget(sizeof(SavedValue) + pathBytes);
        if (m_ancestors.size() == maxLevels || std::ranges::find(m_ancestors, &value) != m_ancestors.end())
            return {};
        m_ancestors.push_back(&value);
        SavedValue rebuilt = byKind(value, pathBytes);
        m_ancestors.pop_back();
        return rebuilt;
    }

    std::vector<std::string> notes() const {
        std::vector<std::string> sentences;
        if (!m_unknown.empty())
            sentences.push_back(concat("The file names Python code, which was not run: ", formatNames(m_unknown), "."));
        if (!m_unsupported.empty())
            sentences.push_back(concat("Tensors of unsupported types were skipped: ", formatNames(m_unsupported), "."));
        return sentences;
    }

private:
    void chargeBudget(uint64_t bytes) {
        m_treeBytes += bytes;
        if (m_treeBytes > maxTreeBytes)
            throw badInput(
                concat(m_path, " has a pickle that expands past the limit of ", formatBytes(maxTreeBytes), "."),
                "Save the model's `state_dict()` by itself.");
    }

    SavedValue byKind(const PickleValue& value, size_t pathBytes) {
        switch (value.kind) {
        case Kind::Flag:
            return {"", value.integer != 0};
        case Kind::Integer:
            return {"", value.integer};
        case Kind::Real:
            return {"", value.real};
        case Kind::Text:
            chargeBudget(value.text.size());
            return {"", value.text};
        case Kind::List:
        case Kind::Dict:
            return container(value, pathBytes);
        case Kind::Call:
            return call(value, pathBytes);
        default:
            return {};
        }
    }

    void addChild(SavedValue& parent, std::string key, const PickleValue& value, size_t pathBytes) {
        parent.children.push_back(rebuild(value, pathBytes + key.size() + 1));
        parent.children.back().key = std::move(key);
    }

    SavedValue container(const PickleValue& value, size_t pathBytes) {
        SavedValue dict{"", SavedValue::Dict{}};
        for (const PickleValue* item : value.items)
            addChild(dict, toText(dict.children.size()), *item, pathBytes);
        for (const auto& [key, child] : value.entries)
            addChild(dict, keyOf(*key), *child, pathBytes);
        if (value.name() == "OrderedDict") // Python 2 gives it a list of pairs.
            for (const PickleValue* pair : value.argument(0).items)
                addChild(dict, keyOf(pair->item(0)), pair->item(1), pathBytes);
        return dict;
    }

    SavedValue call(const PickleValue& value, size_t pathBytes) {
        const std::string_view name = value.name();
        if (value.module().starts_with("torch._") && name.starts_with("_rebuild_")) {
            if (name.starts_with("_rebuild_parameter") || name == "_rebuild_device_tensor_from_cpu_tensor")
                return rebuild(value.argument(0), pathBytes);
            if (name.starts_with("_rebuild_from_type")) // A subclass: (function, class, arguments, attributes).
                return tensor(value.argument(0).name(), value.argument(2));
            return tensor(name, *value.arguments);
        }
        if (value.module().starts_with("numpy") && name == "scalar")
            return numpyScalar(value);
        if (name == "OrderedDict" || name == "defaultdict")
            return container(value, pathBytes);
        if (name == "set" || name == "Size")
            return rebuild(value.argument(0), pathBytes);
        return object(value, pathBytes);
    }

    SavedValue object(const PickleValue& value, size_t pathBytes) {
        if (!value.name().empty() && value.name() != "encode")
            m_unknown.insert(concat(value.module().substr(0, maxNameBytes), ".", value.name().substr(0, maxNameBytes)));
        if (const PickleValue* modules = attribute(value, "_modules"); modules != nullptr)
            return stateDict(value, *modules, pathBytes);
        if (!m_visited.insert(&value).second) // Each object is expanded only once.
            return {};
        const bool hasOwnEntries = !value.items.empty() || !value.entries.empty() || value.state == nullptr;
        return hasOwnEntries ? container(value, pathBytes) : rebuild(*value.state, pathBytes);
    }

    const PickleValue* attribute(const PickleValue& object, std::string_view name) {
        if (object.state == nullptr)
            return nullptr;
        chargeBudget(object.state->entries.size());
        for (const auto& [key, value] : object.state->entries)
            if (key->text == name)
                return value;
        return nullptr;
    }

    // In the order of nn.Module.state_dict().
    SavedValue stateDict(const PickleValue& module, const PickleValue& submodules, size_t pathBytes) {
        const auto membersOf = [&](const PickleValue* dict) {
            return dict != nullptr ? rebuild(*dict, pathBytes).children : std::vector<SavedValue>();
        };
        std::set<std::string> unsaved;
        for (const SavedValue& name : membersOf(attribute(module, "_non_persistent_buffers_set")))
            unsaved.insert(name.text().value_or(""));
        SavedValue dict{"", SavedValue::Dict{}};
        for (const char* kind : {"_parameters", "_buffers"})
            for (SavedValue& member : membersOf(attribute(module, kind)))
                if (member.tensor() != nullptr && !unsaved.contains(member.key))
                    dict.children.push_back(std::move(member));
        for (const SavedValue& submodule : membersOf(&submodules))
            for (const SavedValue& member : submodule.children)
                if (member.tensor() != nullptr)
                    dict.children.push_back({concat(submodule.key, ".", member.key), member.content});
        return dict;
    }

    SavedValue skipUnsupported(std::string_view type) {
        m_unsupported.emplace(type.substr(0, maxNameBytes));
        return {};
    }

    // The arguments are (storage, offset, shape, strides, gradient, hooks), then v3's type, then flags such as `neg`.
    SavedValue tensor(std::string_view function, const PickleValue& arguments) {
        const bool namesType = function == "_rebuild_tensor_v3";
        if (!namesType && function != "_rebuild_tensor_v2" && function != "_rebuild_tensor")
            return skipUnsupported(function.substr(std::min(function.size(), std::string_view("_rebuild_").size())));
        const PickleValue& id = arguments.item(0);
        const std::string_view typeName = namesType ? arguments.item(6).name() : id.argument(1).name();
        const auto* type = std::ranges::find(torchTypes, typeName, namesType ? &TorchType::name : &TorchType::storage);
        if (type == torchTypes.end() || !type->isSupported)
            return skipUnsupported(type == torchTypes.end() ? typeName : type->name);
        if (!arguments.item(namesType ? 7 : 6).entries.empty() || id.argument(5).kind != Kind::None)
            return skipUnsupported("a view that is negated or from before PyTorch 0.4");
        const auto storage = m_storages.find(storageKey(id));
        if (storage == m_storages.end())
            throw damagedFile(m_path, "torch.save", concat("it lacks the storage `", storageKey(id), "`"));
        return lazy(
            {type->type, integersOf(arguments.item(2)), integersOf(arguments.item(3)), integerOf(arguments.item(1))},
            storage->second);
    }

    SavedValue lazy(const TensorLayout& layout, const StoredBytes& storage) {
        const std::optional<uint64_t> extent = layout.byteSpanIfFits(storage.size);
        if (!extent)
            throw damagedFile(
                m_path, "torch.save",
                concat("a tensor of shape ", formatShape(layout.shape), " does not lie within its storage"));
        chargeBudget(bytesPerTensor);
        auto made = std::make_shared<const LazyTensor>(
            LazyTensor{layout.type, layout.shape, m_path, [layout, storage] { return layout.read(storage); }});
        const uint64_t cost = std::max(made->bytes(), storage.isCompressed ? storage.size : *extent);
        if (made->bytes() > *extent + spareBytes || cost > m_readBudgetBytes)
            throw badInput(concat(m_path, " has tensors that expand to far more than the file holds."),
                           "Save copies of them, made with `contiguous()`.");
        m_readBudgetBytes -= cost;
        return {"", std::move(made)};
    }

    const Storages& m_storages;
    const fs::path& m_path;
    uint64_t m_readBudgetBytes;
    uint64_t m_treeBytes = 0;
    std::vector<const PickleValue*> m_ancestors;
    std::set<const PickleValue*> m_visited;
    std::set<std::string> m_unknown;
    std::set<std::string> m_unsupported;
};

} // namespace

TorchFile rebuildObjects(const PickleValue& root, const Storages& storages, const fs::path& path) {
    Rebuilder rebuilder(storages, path);
    SavedValue tree = rebuilder.rebuild(root, 0);
    return {std::move(tree), rebuilder.notes()};
}

std::string_view storageKey(const PickleValue& id) {
    return std::string_view(id.argument(2).text).substr(0, maxNameBytes);
}

} // namespace burnish
