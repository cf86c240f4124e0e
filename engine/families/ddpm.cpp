#include "families/components/unet.h"
#include "families/table.h"
#include "models/discrete_schedule.h"
#include "models/family_base.h"
#include "nn/networks/unet.h"

namespace burnish {
namespace {

// An unconditional model that denoises pixels (Ho et al. 2020): no text encoder, and no VAE.
class Ddpm final : public FamilyBase {
public:
    Ddpm(Pipeline files, const ModelSettings& settings, at::Device device)
        : FamilyBase(std::move(files), device), m_unet(unetName, pipeline()),
          m_schedule(pipeline().scheduler, settings) {
        const UnetConfig& config = m_unet.config();
        if (config.textWidth > 0)
            throw m_unet.file().unsupported("_class_name", "UNet2DModel in a pipeline without text");
        if (config.inChannels != 3 || config.outChannels != 3)
            throw m_unet.file().unsupported(config.inChannels != 3 ? "in_channels" : "out_channels", "3");
        add(m_unet);
        useRandomWeights();
        recordSchedule(m_schedule);
        m_info = {.preset = pipeline().family->preset,
                  .prediction = m_schedule.prediction(),
                  .resolution = config.sampleSize,
                  .sizeMultiple = int64_t{1} << (config.levels.size() - 1),
                  .latentChannels = 3,
                  .readsText = false,
                  .unusedKeys = pipeline().family->unusedKeys()};
    }

    const ModelInfo& info() const override { return m_info; }
    const NoiseSchedule& schedule() const override { return m_schedule; }

    int64_t countTokens(const std::string&) const override { return 0; }
    Conditioning encodeText(const std::vector<std::string>&) const override { return {}; }
    at::Tensor encodeImages(const at::Tensor& pixels) const override { return pixels; }
    at::Tensor decodeLatents(const at::Tensor& latents) const override { return latents; }

    at::Tensor predict(const at::Tensor& noisy, const at::Tensor& times, const Conditioning&) const override {
        return m_unet.network()(noisy, times, {});
    }

    at::Tensor predictWithGuidance(const at::Tensor& noisy, const at::Tensor& times, const Conditioning&,
                                   const Conditioning&, double) const override {
        return predict(noisy, times, {});
    }

private:
    NetworkComponent<Unet, UnetConfig> m_unet;
    DiscreteSchedule m_schedule;
    ModelInfo m_info;
};

} // namespace

FamilySpec ddpmSpec() {
    ComponentSpec unet = unetComponent();
    unet.classes = {"UNet2DModel"};
    return {
        .id = "ddpm",
        .title = "DDPM",
        .pipelineClasses = {"DDPMPipeline", "DDIMPipeline"},
        .components = {unet},
        .preset = "ddpm",
        .recipeKeys = {"model.family", "model.prediction", "model.convert_prediction", "model.zero_terminal_snr"},
        .catalogue = {{"google/ddpm-cifar10-32", "DDPM CIFAR-10",
                       "Generates 32 px images, with no prompt. A CPU can fine-tune it.", "apache-2.0",
                       143 * CatalogueModel::megabyte, 2 * CatalogueModel::gibibyte, true}},
        .exportNames = [](const Pipeline&, Prediction) -> ExportNames { return {"ddpm", "ddpm"}; },
        .open = openFamily<Ddpm>,
    };
}

} // namespace burnish
