#pragma once

#include "caption/captioner.h"
#include "caption/instruction.h"
#include "data/caption_journal.h"
#include "data/caption_targets.h"
#include "hub/caption_models.h"
#include "hub/chat_client.h"
#include "hub/model_download.h"

#include <mutex>

namespace burnish {

inline constexpr int64_t maxCaptionTokens = 4096;

// Who writes the captions.
struct CaptionerChoice {
    std::string model; // Empty for the default. With a server, the name that the model has there.
    ChatServer server; // Without an address for a built-in model.
    std::string device;
    Precision precision = Precision::Auto;
    bool skipsCheck = false;

    bool operator==(const CaptionerChoice&) const = default;
};

struct CaptionRequest {
    CaptionerChoice captioner;
    std::string prompt; // The whole instruction. If it is empty, the goal and the length give one.
    Goal goal = Goal::Auto;
    CaptionLength length = CaptionLength::Long;
    std::optional<int64_t> maxTokens;
    double threshold = defaultTagThreshold;
    bool overwrite = false;
};

struct CaptionObserver {
    Notify notify;
    StageProgress onProgress;
    std::function<void(const CaptionTarget&, const CaptionRewrite&)> onWritten;
};

struct CaptionModelChoices {
    std::vector<CaptionModel> models; // The default first.
    Hardware hardware;
};

CaptionModelChoices findCaptionModels(const std::string& device, const fs::path& comfyFolder);

// How many of these targets a job would skip, because it was stopped after writing them.
int64_t countDoneEarlier(const CaptionRequest& request, std::vector<CaptionTarget> targets,
                         const std::vector<DataSource>& datasets, const fs::path& journal);

// Keeps a model loaded from one call to the next, until it is unloaded or ends. Calls may come from any
// thread, and wait for each other.
class CaptionSession {
public:
    // The caption that this image would get. Nothing is written.
    std::string tryOn(const CaptionRequest& request, const CaptionTarget& target, const CaptionObserver& observer);

    // Writes each caption as it comes, and returns how many images got none. `datasets` tells this job from others in
    // the `journal`, so that it goes on where it was if it has been stopped.
    int64_t write(const CaptionRequest& request, std::vector<CaptionTarget> targets,
                  const std::vector<DataSource>& datasets, const fs::path& journal, const CaptionObserver& observer);

    void unload();

private:
    using OnResult = std::function<void(const CaptionTarget&, const CaptionResult&)>;

    void caption(const CaptionRequest& request, const std::vector<CaptionTarget>& targets,
                 const CaptionObserver& observer, const OnResult& onResult);

    std::mutex m_mutex;
    CaptionerChoice m_choice;
    std::shared_ptr<Captioner> m_captioner;
};

} // namespace burnish
