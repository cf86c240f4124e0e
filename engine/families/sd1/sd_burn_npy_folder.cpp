#include "families/sd1/sd_burn_npy_folder.h"

#include "core/text.h"
#include "families/components/vae.h"
#include "families/sd1/sd_burn_key_map.h"
#include "formats/npy.h"
#include "models/discrete_schedule.h"
#include "nn/networks/clip.h"
#include "nn/networks/unet_config.h"
#include "nn/networks/vae.h"

#include <nlohmann/json.hpp>

// Each file is flat, in fp32: a tensor's shape, then its values. A scalar is a one-element tensor.
namespace burnish {
namespace {

constexpr size_t burnLevels = 4;

bool isLinear(const std::string& name, const Shape& shape) { // Its weight is stored transposed.
    return shape.size() == 2 && !name.ends_with("_embedding.weight");
}

// The number of dimensions is not stored, but only one matches the file's length.
LazyTensor readTensor(const fs::path& path) {
    const LazyTensor flat = readNpy(path);
    std::array<float, 4> sides{};
    if (flat.type == at::kFloat && flat.shape.size() == 1) {
        const File file(path, File::Mode::Read);
        file.read(file.size() - flat.bytes(),
                  {reinterpret_cast<char*>(sides.data()), std::min<size_t>(sizeof sides, flat.bytes())});
    }
    Shape shape;
    double values = 1;
    for (const float side : sides) {
        if (side != std::floor(side) || side < 1 || side > static_cast<float>(flat.values()))
            break;
        shape.push_back(static_cast<int64_t>(side));
        values *= side;
        if (values == static_cast<double>(flat.values() - std::ssize(shape)))
            return {at::kFloat, shape, path,
                    [flat, shape] { return flat.read().slice(0, std::ssize(shape)).view(shape); }};
    }
    throw badInput(concat(path, " does not hold a tensor's sides and then its values, in fp32."),
                   "Dump the model again with stable-diffusion-burn's scripts.");
}

int64_t readCount(const fs::path& path) {
    return static_cast<int64_t>(std::clamp(readTensor(path).reshaped({}).read().nan_to_num().item<double>(), 0.0, 1e6));
}

void collect(const fs::path& folder, const std::string& name, LazyTensors& tensors) {
    constexpr int64_t maxDots = 10; // Guards against symlink loops.
    for (const fs::path& entry : entriesOf(folder)) {
        const std::string inner = concat(name, ".", entry.stem());
        if (entry.filename() == "weight.npy" || entry.filename() == "bias.npy") {
            const LazyTensor tensor = readTensor(entry);
            tensors[inner] = isLinear(inner, tensor.shape) ? tensor.transposed() : tensor;
        } else if (isFolder(entry) && std::ranges::count(inner, '.') < maxDots) {
            collect(entry, inner, tensors);
        }
    }
}

void writeTensor(const fs::path& folder, const std::string& name, const at::Tensor& tensor) {
    writeNpy(folder / (name + ".npy"),
             at::cat({at::tensor(tensor.sizes()).to(at::kFloat), tensor.to(at::kFloat).flatten()}));
}

void writeNumbers(const fs::path& folder, const std::map<std::string, Shape>& settings) {
    for (const auto& [name, numbers] : settings)
        writeTensor(folder, name, at::tensor(numbers));
}

class TreeWriter {
public:
    TreeWriter(fs::path root, const Pipeline& pipeline)
        : m_root(std::move(root)), m_unet(pipeline.parts.at(unetName).config), m_vae(pipeline.parts.at(vaeName).config),
          m_text(pipeline.parts.at(textEncoderName).config), m_names(burnNames(m_text.layers)) {}

    void write(const std::string& name, const LazyTensor& tensor) const {
        std::string burnPath = m_names.toForeign(name);
        std::ranges::replace(burnPath, '.', '/');
        const fs::path folder = (m_root / burnPath).parent_path();
        createFolder(folder);
        writeTensor(folder, fs::path(burnPath).filename(),
                    (isLinear(name, tensor.shape) ? tensor.transposed() : tensor).read());
        if (name.ends_with(".weight") && tensor.shape.size() == 4)
            describeConvolution(name, tensor.shape, folder);
        if (name.ends_with(".weight") && tensor.shape.size() == 1)
            describeNorm(name, tensor.shape[0], folder);
        if (burnPath.ends_with("/query/weight"))
            writeNumbers(
                folder.parent_path(),
                {{"n_head", {name.starts_with(unetName) ? m_unet.levels[0].transformer.heads : m_text.heads}}});
    }

    void writeCounts() const {
        writeNumbers(m_root, {{"clip/n_layer", {m_text.layers}},
                              {"autoencoder/encoder/n_block", {burnLevels}},
                              {"autoencoder/decoder/n_block", {burnLevels}}});
    }

private:
    static void describeConvolution(const std::string& name, const Shape& shape, const fs::path& folder) {
        const int64_t stride = name.find("downsamplers") == std::string::npos ? 1 : 2;
        const bool padsBefore = stride == 2 && name.starts_with(vaeName);
        const int64_t padding = padsBefore ? 0 : shape[2] / 2;
        writeNumbers(folder, {{"stride", {stride, stride}},
                              {"padding", {padding, padding}},
                              {"dilation", {1, 1}},
                              {"kernel_size", {shape[2], shape[3]}},
                              {"n_group", {1}},
                              {"n_channels_in", {shape[1]}},
                              {"n_channels_out", {shape[0]}}});
        if (padsBefore)
            writeNumbers(folder.parent_path(), {{"channels", {shape[1], shape[0]}},
                                                {"kernel_size", {shape[2]}},
                                                {"stride", {stride}},
                                                {"padding", {0, 1, 0, 1}}});
    }

    void describeNorm(const std::string& name, int64_t channels, const fs::path& folder) const {
        writeTensor(folder, "eps", at::full({1}, 1e-5)); // As the scripts write it, even where the model has 1e-6.
        if (!name.starts_with(textEncoderName) && name.find("transformer_blocks") == std::string::npos)
            writeNumbers(folder,
                         {{"n_group", {(name.starts_with(vaeName) ? m_vae.normConfig : m_unet.normConfig).groups}},
                          {"n_channel", {channels}}});
    }

    fs::path m_root;
    UnetConfig m_unet;
    VaeConfig m_vae;
    ClipConfig m_text;
    NameTable m_names;
};

bool hasSd1Layout(const Pipeline& pipeline) {
    const ConfigFile& vae = pipeline.parts.at(vaeName).config;
    const UnetConfig unet(pipeline.parts.at(unetName).config);
    bool fits = unet.levels.size() == burnLevels && unet.hasMiddle &&
                vae.text("_class_name", "") != "AutoencoderTiny" &&
                vae.counts("block_out_channels").size() == burnLevels && vae.count("layers_per_block", 1) == 2;
    for (const UnetLevel& level : unet.levels)
        fits &= level.resnets == 2 && level.hasDownAttention == (&level != &unet.levels.back()) &&
                level.hasUpAttention == level.hasDownAttention && level.transformer.depth == 1 &&
                !level.transformer.linearProjection && level.transformer.heads == unet.levels[0].transformer.heads;
    return fits;
}

} // namespace

bool isBurnTree(const fs::path& folder) {
    return isFile(folder / "unet/conv_out/weight.npy") || isFile(folder / "autoencoder/quant_conv/weight.npy") ||
           isFile(folder / "clip/token_embedding/weight.npy");
}

Pipeline readBurnTree(const fs::path& folder, Prediction prediction) {
    LazyTensors burnTensors;
    for (const char* name : {"unet", "autoencoder", "clip"})
        collect(folder / name, name, burnTensors);
    TensorFile joined;
    joined.path = folder;
    joined.weights = burnNames(countModules(burnTensors, "clip.blocks")).toDiffusers(burnTensors);
    Pipeline pipeline = readSingleFileAs(familySpec("sd1"), joined, {.prediction = prediction});
    const auto setCount = [&](const char* part, const char* key, const char* file) {
        if (const auto found = pipeline.parts.find(part); found != pipeline.parts.end())
            found->second.config = found->second.config.with({{key, readCount(folder / file)}});
    };
    setCount(unetName, "attention_head_dim", "unet/middle_block/transformer/transformer/attn1/n_head.npy");
    setCount(unetName, "norm_num_groups", "unet/norm_out/n_group.npy");
    setCount(vaeName, "norm_num_groups", "autoencoder/decoder/norm_out/n_group.npy");
    setCount(textEncoderName, "num_attention_heads", "clip/blocks/0/attn/n_head.npy");
    return pipeline;
}

void requireFitsBurnTree(const Pipeline& pipeline) {
    if (pipeline.family->id != "sd1" || !hasSd1Layout(pipeline))
        throw badInput(
            "stable-diffusion-burn knows only the layers of Stable Diffusion 1.x, and this model has others.",
            "Export it as `diffusers` or `torch`.");
    if (pipeline.scheduler.text("prediction_type", "epsilon") != "epsilon")
        throw badInput("stable-diffusion-burn knows only models that predict noise, and this one predicts v.",
                       "Export it as `diffusers` or `single-file`.");
}

void writeBurnTree(const fs::path& folder, const Pipeline& pipeline) {
    const TreeWriter writer(folder, pipeline);
    for (const auto& [part, unused] : pipeline.parts) {
        const LazyTensors tensors = pipeline.tensorsOf(part);
        for (const auto& [name, tensor] : part == vaeName ? withVaeAttentionOfRank(4, tensors) : tensors)
            writer.write(concat(part, ".", name), tensor);
    }
    writer.writeCounts();

    const DiscreteSchedule schedule(pipeline.scheduler, {});
    std::vector<double> alphasCumprod(static_cast<size_t>(schedule.timeSpan()));
    for (size_t time = 0; time < alphasCumprod.size(); ++time)
        alphasCumprod[time] = std::pow(schedule.levelAt(static_cast<double>(time)).signal, 2);
    writeTensor(folder, "alphas_cumprod", at::tensor(alphasCumprod));
    writeNumbers(folder, {{"n_steps", {std::ssize(alphasCumprod)}}});
}

} // namespace burnish
