#pragma once

#include "remote/connection.h"
#include "train/channel.h"

// Sends what a run reads: only what it uses, and only what the machine lacks.
namespace burnish {

// Every file of this machine that the model, the frozen adapters and the sample prompts need. It downloads no weight.
std::set<fs::path> inputFilesOf(const RecipeDraft& draft, const CancelPoll& poll);

// They keep their paths, under the client's folder there.
void sendFiles(const Connection& connection, const std::set<fs::path>& files, Channel& channel);

// With their masks and references, each named by its hash.
void sendImages(Connection& connection, const Dataset& dataset, Channel& channel);
void pointAtSentImages(Dataset& dataset, const HostFolder& host);

} // namespace burnish
