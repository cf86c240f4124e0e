#pragma once

#include "session/inference_session.h"
#include "session/setup_queries.h"

#include <QStringList>

namespace burnish {

// What the playground compares: each checkpoint in each variation, which is a prompt, a seed and a strength.
struct XyGrid {
    struct Checkpoint {
        fs::path folder;
        QString runName;
        int64_t step = 0;
    };

    std::vector<Checkpoint> checkpoints;
    QStringList prompts;
    std::vector<uint64_t> seeds;
    std::vector<double> strengths;
    SampleRequest settings;                         // What all images share.
    std::map<QString, SuggestedPrompt> suggestions; // By their text.

    int checkpointCount() const { return static_cast<int>(checkpoints.size()); }
    int variationCount() const { return static_cast<int>(prompts.size() * seeds.size() * strengths.size()); }
    int imageCount() const { return checkpointCount() * variationCount(); }
    // Whether it quotes a dataset's captions, and so is kept out of images, which may be shared.
    bool isPrivate(const QString& prompt) const {
        return suggestions.contains(prompt) && suggestions.at(prompt).quotesDataset;
    }
    SampleRequest requestFor(int checkpoint, int variation) const;

    // Only what tells each from the others, a line for each part.
    QStringList checkpointLabels() const;
    QStringList variationLabels(bool forSharing = false) const;
    QString titleOf(int checkpoint, int variation) const;
};

// Numbers with spaces, or with commas and spaces, between them. Empty if any is not a number from `min` to `max`.
std::vector<double> parseNumbers(const QString& text, double min, double max);

} // namespace burnish
