#pragma once

#include "remote/connection.h"
#include "remote/mirror_link.h"
#include "train/channel.h"

// Sends what a run reads: only what it uses, and only what the machine lacks.
namespace burnish {

struct RunInputs {
    std::set<fs::path> paths; // Those of this machine that the recipe names.
    std::set<fs::path> files; // What the model, the frozen adapters and the sample prompts need of them.
};

// It downloads no weight.
RunInputs inputsOf(const RecipeDraft& draft, const CancelCheck& poll);

// A resume sends whatever the run's recipe names, so a host must not be able to add to that.
void requireKnownInputs(const RecipeDraft& fetched, const MirrorLink& link);

// They keep their paths, under the client's folder there.
void sendFiles(const Connection& connection, const std::set<fs::path>& files, Channel& channel);

// With their masks and references, each named by its hash.
void sendImages(Connection& connection, const Dataset& dataset, Channel& channel);
void pointAtSentImages(Dataset& dataset, const HostFolder& host);

} // namespace burnish
