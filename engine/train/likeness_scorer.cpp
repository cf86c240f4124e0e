#include "train/likeness_scorer.h"

#include "core/installation.h"
#include "data/augmentation.h"
#include "hub/dinov2_download.h"
#include "sample/training_samples.h"

namespace burnish {
namespace {

constexpr double downloadPatienceSeconds = 5;
constexpr int64_t maxEmbeddedImages = 500;

bool isBuiltIn(const std::string& base) {
    std::error_code ignored;
    return base == starterModel || fs::equivalent(fs::path(base).parent_path(), resourcesFolder(), ignored);
}

bool wantsLikeness(const Recipe& recipe) {
    const PreviewSettings& preview = recipe.preview;
    if (preview.everySteps == 0 || isDinov2TurnedOff())
        return false;
    // An edit should resemble its own target, and not the dataset.
    return preview.likeness.value_or(!recipe.teachesEditing() &&
                                     (!isBuiltIn(recipe.model.base) || !needsDinov2Download()));
}

// Whether a caption should bring back its very image, as against a subject or a style.
bool teachesItsImages(const Recipe& recipe) {
    const auto isFull = [](const Group& group) { return group.method == methods::full(); };
    return recipe.goal == Goal::Full || (recipe.goal == Goal::Auto && std::ranges::all_of(recipe.groups, isFull));
}

// An even spread of the training images, and the samples' targets, which are the likeliest to be copied.
std::vector<DatasetImage> imagesToEmbed(const RunPlan& plan) {
    std::vector<DatasetImage> images = sampledImages(*plan.dataset, {.images = maxEmbeddedImages});
    for (const DatasetImage& target : sampledImages(*plan.dataset, plan.recipe.preview))
        if (std::ranges::none_of(images, [&](const DatasetImage& each) { return each.info.hash == target.info.hash; }))
            images.push_back(target);
    return images;
}

// The whole image, no larger than the sample. Empty if its file has changed since the scan.
std::optional<Image> decodeToFit(const DatasetImage& image, Size sample) {
    const Size size = image.info.size;
    const int64_t longer = std::max(size.width, size.height);
    const int64_t side = std::min(longer, std::max(sample.width, sample.height));
    try {
        return prepareImage(image, {.kept = size,
                                    .scaled = {std::max<int64_t>(1, size.width * side / longer),
                                               std::max<int64_t>(1, size.height * side / longer)}});
    } catch (const Error&) {
        return std::nullopt;
    }
}

} // namespace

LikenessScorer::LikenessScorer(const RunPlan& plan, Channel& channel) : m_plan(plan), m_channel(channel) {
    if (!wantsLikeness(plan.recipe) || !plan.hasStepsLeft())
        return;
    std::packaged_task<fs::path(std::stop_token)> fetch([](const std::stop_token& stop) {
        return fetchDinov2([&](uint64_t, uint64_t) {
            if (stop.stop_requested())
                throw StopRequested();
        });
    });
    m_weights = fetch.get_future();
    m_download = std::jthread(std::move(fetch));
}

void LikenessScorer::prepare() {
    while (m_weights.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
        if (m_sinceStart.seconds() > downloadPatienceSeconds) {
            report(failure("DINOv2 is still being downloaded.", "The samples are scored once it has arrived."));
            return;
        }
        m_channel.reportProgress("Downloading DINOv2");
    }
    const ImageEmbedder& embedder = m_embedder.emplace(m_weights.get());
    m_dataset.emplace(embedder, imagesToEmbed(m_plan),
                      std::bind_front(m_channel.progressCallback(), "Embedding the dataset"));
    m_copyLimit = m_dataset->copyLimit();
}

void LikenessScorer::report(const Error& error) {
    if (!std::exchange(m_hasReported, true))
        m_channel.notify(notices::TaskFailed{notices::Task::ScoreLikeness, error});
}

std::optional<Image> LikenessScorer::score(const RunFolder& run, int64_t step, const SampleSlot& slot,
                                           const Image& image, Scores& scores) {
    const at::Tensor embedding = (*m_embedder)(image);
    const DatasetImage& nearest = m_dataset->score(embedding, scores);
    if (slot.references.empty() && (!slot.target || !teachesItsImages(m_plan.recipe)))
        scores.copyLimit = m_copyLimit;

    if (std::exchange(m_step, step) != step)
        m_round.clear();
    for (const auto& [prompt, other] : m_round)
        if (prompt != slot.prompt)
            scores.sameness = std::max(scores.sameness.value_or(-1), at::dot(embedding, other).item<double>());
    m_round.emplace_back(slot.prompt, embedding);

    if (std::optional<Image> kept = readNearestImage(run, scores))
        return kept;
    std::optional<Image> decoded = decodeToFit(nearest, image.size);
    if (decoded)
        writeNearestImage(run, scores, *decoded);
    return decoded;
}

} // namespace burnish
