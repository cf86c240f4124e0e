#include "hub/hub_errors.h"

#include "core/os_resources.h"
#include "core/text.h"
#include "hub/hub_environment.h"

namespace burnish {
namespace {

constexpr const char* giveToken = "put an access token in HF_TOKEN, or log in with `hf auth login`.";

std::string pageOf(const HubId& id) {
    return redactedUrl(concat(hubEndpoint(), "/", id.repository));
}

// What is spelled like an id may be a mistyped path.
std::string notLocal(const HubId& id) {
    if (id.file.empty())
        return concat("There is no folder ", id.repository, " here");
    return concat("There is no file ", id.repository, "/", id.file, " here");
}

// The hub answers alike for a missing model and a private one.
Error missingModel(const HubId& id) {
    const std::string problem = concat(notLocal(id), ", and Hugging Face shows no model ", id.repository, ".");
    if (hubToken().empty())
        return badInput(problem, concat("Check the spelling. If the model is private, ", giveToken))
            .about({hubTokenKey});
    return badInput(problem, "Check the spelling, and that your access token may read the model.");
}

Error gatedModel(const HubId& id) {
    return badInput(concat(id.repository, " is gated: its makers give it only to those who accept their terms."),
                    concat("Accept them at ", pageOf(id),
                           hubToken().empty() ? concat(", then ", giveToken)
                                              : " with the account that your access token belongs to, and check "
                                                "that the token may read gated models."))
        .about({hubTokenKey});
}

} // namespace

// 401 means a bad token: with a valid one, the hub answers 403 or 404.
std::optional<Error> expiredLogin(const DownloadFailure& cause) {
    if (cause.status != 401 || hubToken().empty())
        return std::nullopt;
    const bool isInVariable = !environmentVariable("HF_TOKEN").empty();
    return badInput(concat("Hugging Face does not accept ",
                           isInVariable ? "the access token in HF_TOKEN" : "your login",
                           ": it has expired or been revoked."),
                    isInVariable ? "Check that your access token is still valid, and put a new one there, or unset it."
                                 : "Log in again with `hf auth login`, or do without it with `hf auth logout`.");
}

Error explainFailure(const HubId& id, const DownloadFailure& cause) {
    if (isHubOffline())
        return badInput(concat(notLocal(id), ", ", hubCache(), " lacks that model or a part of it, and HF_HUB_OFFLINE ",
                               "forbids a download."),
                        "Check the spelling, or unset HF_HUB_OFFLINE.");
    if (const std::optional<Error> expired = expiredLogin(cause))
        return *expired;
    if (cause.code == "GatedRepo")
        return gatedModel(id);
    if (cause.code == "RevisionNotFound")
        return badInput(concat(id.repository, " has no branch, tag or commit `", id.revision, "`."),
                        concat("See ", pageOf(id), " for those that it has, or leave out `@", id.revision, "`."));
    if (cause.code != "EntryNotFound" && (cause.status == 401 || cause.status == 404))
        return missingModel(id);

    const std::string problem =
        concat("Cannot download ", id.repository, " from ", redactedUrl(hubEndpoint()), ": ", cause.what(), ".");
    if (cause.status == 403)
        return badInput(problem, concat("Check the spelling, and that you may read ", pageOf(id), "."));
    if (cause.status == 429 || cause.status / 100 == 5)
        return failure(problem, "Try again in a few minutes: what has arrived is kept.");
    return failure(problem, "Check the network and try again: what has arrived is kept. If you meant a path on this "
                            "machine, there is nothing by that name.");
}

} // namespace burnish
