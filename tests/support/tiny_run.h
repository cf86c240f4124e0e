#pragma once

#include "hub/model_download.h"
#include "runs/checkpoint_lookup.h"
#include "runs/metrics.h"
#include "session/session.h"
#include "support/support.h"

// Downloads a model into the build folder, or skips the test. .ci/check-skips fails on such a skip.
#define FETCH_OR_SKIP(hubId)                                                                                           \
    do {                                                                                                               \
        qputenv("HF_HUB_CACHE", (QCoreApplication::applicationDirPath() + "/models").toLocal8Bit());                   \
        try {                                                                                                          \
            burnish::fetchModel(hubId, [](uint64_t, uint64_t) {});                                                     \
        } catch (const burnish::Error& error) {                                                                        \
            QSKIP(error.problem().c_str());                                                                            \
        }                                                                                                              \
    } while (false)

namespace burnish::testing {

inline constexpr const char* loraGroups =
    "groups=[{name: a, match: ['unet.*.attn?.to_*', unet.conv_in], rank: 2, alpha: 5, lr: 0.01},"
    " {name: b, method: full, match: text_encoder.final_layer_norm, lr: 0.01}]";

// For Prodigy, and for images with the trigger zxy.
inline constexpr const char* everyMethodGroups =
    "groups=[{name: a, match: ['unet.*.to_q', unet.conv_in], rank: 2, lr: 1, dropout: 0.2, rank_dropout: 0.2},"
    " {name: b, method: dora, match: ['unet.mid*.conv1', '*.fc1'], rank: 2, lr: 1, module_dropout: 0.3},"
    " {name: c, method: loha, match: 'unet.*.to_v', rank: 2, lr: 1},"
    " {name: d, method: lokr, match: 'unet.mid*.conv2', rank: 2, lr: 1},"
    " {name: e, method: embedding, token: zxy, vectors: 2, lr: 1}]";

// Every byte of a checkpoint's tensors, and the rest of what decides the next step.
inline std::string stateOf(const fs::path& checkpoint) {
    const Manifest manifest = readManifest(checkpoint);
    const LossScaler scaler = manifest.scaler.value_or(LossScaler());
    std::string state =
        concat(manifest.position.epoch, " ", manifest.position.index, " ", scaler.scale, " ", scaler.goodSteps);
    for (const auto& [name, file] : manifest.files)
        state += contentOf(checkpoint / name);
    return state;
}

// To the last digit.
inline std::string lossesOf(const RunFolder& run) {
    std::string losses;
    for (const StepMetrics& metrics : readMetrics(run.metrics()))
        losses += concat(metrics.step, ": ", metrics.loss, " at ", metrics.learningRate,
                         metrics.validation ? concat(", ", metrics.validation->loss) : "", "\n");
    return losses;
}

// Looks more often than QTRY_VERIFY. It sleeps in between, since training crawls beside a busy core.
inline bool catchMoment(const std::function<bool()>& hasCome) {
    for (const QDeadlineTimer deadline(patience); !deadline.hasExpired(); QTest::qSleep(1))
        if (hasCome())
            return true;
    return false;
}

// The real trainer on mini-sd, for a few small steps. The 16 images make an epoch of 6, 6 and 4.
class TinyRun {
public:
    using Settings = std::vector<std::string>;

    explicit TinyRun(const Settings& settings = {}) {
        request.draft.addData({exampleImages()});
        request.draft.addLiteral("model", miniSd(), "the test");
        for (const char* setting : {"steps=4", "batch_size=6", "precision=fp32", "tf32=false", "resolution=32",
                                    "preview={pictures: 2, steps: 2}", "validate.draws=4"})
            request.draft.addAssignment(setting);
        for (const std::string& setting : settings)
            request.draft.addAssignment(setting);
    }

    // These give the error, or nothing.
    std::string train(int64_t stopAt = 0) {
        request.stopAt = stopAt;
        return perform(request);
    }

    std::string resume(const Settings& changes = {}, int64_t stopAt = 0) {
        return perform({.stopAt = stopAt, .from = folder.root}, changes);
    }

    std::string perform(TrainRequest asked, const Settings& changes = {}) {
        for (const std::string& change : changes)
            asked.draft.addAssignment(change);
        Channel channel;
        burnish::train(asked, channel);
        events = channel.takeEvents();
        const auto* failed = std::get_if<RunFailed>(&events.back());
        return failed != nullptr ? failed->error.problem() : "";
    }

    template <class Wanted>
    std::vector<Wanted> all() const {
        std::vector<Wanted> found;
        for (const Event& event : events)
            if (const auto* wanted = std::get_if<Wanted>(&event))
                found.push_back(*wanted);
        return found;
    }

    std::string notices() const {
        std::string text;
        for (const NoticeGiven& given : all<NoticeGiven>())
            text += describe(given.notice) + "\n";
        return text;
    }

    std::string stateAt(int64_t step) const { return stateOf(folder.checkpoint(step)); }

    std::vector<int64_t> savedSteps() const {
        std::vector<int64_t> steps;
        for (const auto& [step, path] : folder.checkpoints())
            steps.push_back(step);
        return steps;
    }

    Scratch scratch;
    RunFolder folder{scratch / "run"};
    TrainRequest request{.folder = folder.root};
    std::vector<Event> events;
};

} // namespace burnish::testing
