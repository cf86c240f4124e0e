#pragma once

#include "compute/loss_scaler.h"
#include "compute/numerics_fingerprint.h"
#include "data/data_order.h"
#include "models/fingerprints.h"
#include "recipe/recipe_diff.h"
#include "recipe/recipe_draft.h"
#include "runs/run_folder.h"
#include "runs/step_metrics.h"

#include <functional>

namespace burnish {

// manifest.json: what a checkpoint is. docs/run-folder.md describes each field.
struct Manifest {
    struct Adapter {
        int64_t rank = 0;
        double alpha = 0;
        Method method = methods::lora();
    };

    struct StoredFile {
        uint64_t bytes = 0;
        std::string checksum;
    };

    // A setting that was changed on resuming at `step`.
    struct Change {
        int64_t step = 0;
        SettingChange setting;
    };

    int format = 0; // The format version that was read.
    std::string runId;
    int64_t savedAt = 0; // Seconds since 1970.
    int64_t step = 0;
    int64_t totalSteps = 0;
    Position position;
    int64_t epochItems = 0;
    std::string orderFingerprint;
    double loss = 0;
    std::optional<Validation> validation;
    bool holdsOut = false; // `validation` is on held-out images.
    bool changed = true;   // Whether any update of the run has changed a weight.
    std::optional<Parent> parent;
    int64_t trainedParameters = 0;
    bool adaptersOnly = false;
    std::string recipe; // As JSON.
    std::vector<Change> changes;
    Fingerprints baseFingerprints;
    std::string dataFingerprint;
    NumericsFingerprint numerics;
    std::optional<std::vector<std::string>> plainLayers; // With 8-bit matmuls, the layers that do without.
    std::optional<LossScaler> scaler;
    std::map<std::string, Adapter> adapters; // By layer.
    std::map<std::string, StoredFile> files;

    bool isImported() const { return numerics.device.empty(); } // No step was trained by Burnish.
    uint64_t totalBytes() const;
    double epochs() const;
    RecipeDraft draft() const;
};

inline constexpr const char* manifestName = "manifest.json";
inline constexpr const char* weightsName = "weights.safetensors";
inline constexpr const char* optimizerName = "optimizer.safetensors";
inline constexpr const char* emaFileName = "ema.safetensors";

void writeManifest(const fs::path& checkpoint, const Manifest& manifest);
// Also checks the manifest's own checksum, and that each listed file is there and of the listed size.
Manifest readManifest(const fs::path& checkpoint);
// Hashes every file of the checkpoint.
void verifyChecksums(const fs::path& checkpoint, const Manifest& manifest, const std::function<void()>& onChunk = {});

// Caches verifyChecksums(), so that a checkpoint is hashed again only if one of its files has changed.
class Verifier {
public:
    void verify(const fs::path& checkpoint, const Manifest& manifest, const std::function<void()>& onChunk = {});
    void trust(const fs::path& checkpoint, const Manifest& manifest);

private:
    std::map<fs::path, FileStamp> m_verifiedFiles;
};

} // namespace burnish
