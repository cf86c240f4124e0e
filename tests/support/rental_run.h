#pragma once

#include "core/hash.h"
#include "support/program.h"
#include "support/rental.h"
#include "support/tiny_run.h"

namespace burnish::testing {

// The program, with a recipe whose every path would do harm in a shell.
class RentalRun : public Burnish {
public:
    static constexpr const char* awkward = R"( it's "a" $(touch hacked) `id`; *)";

    explicit RentalRun(const std::string& more = "steps: 6\nsave.every_steps: 2\n") {
        fs::rename(scratch / "images", images);
        scratch.copy(miniSd(), model.filename());
        const fs::path first = entriesOf(images).front();
        for (const char* extension : {".png", ".txt"})
            fs::rename(fs::path(first).replace_extension(extension), images / concat("-e", awkward, extension));
        scratch.write("recipe.yaml", "batch_size: 4\nprecision: fp32\nresolution: 32\nseed: 1\nvalidate.draws: 4\n"
                                     "preview: {pictures: 2, steps: 2, every_steps: 2}\n"
                                     "groups: [{name: a, match: 'unet.*.attn?.to_*', rank: 2, lr: 0.01}]\n" +
                                         more);
    }

    void begin(const QStringList& arguments) { process.start(toQString(programPath()), arguments); }

    QStringList training(const fs::path& out) const {
        return {"train",  "recipe.yaml",     "--model", toQString(model),
                "--data", toQString(images), "--out",   toQString(out)};
    }
    void beginOnRental(const QStringList& more = {}) { begin(training(mirror.root) << "--host" << "rental" << more); }
    int trainOnRental(const QStringList& more = {}) {
        beginOnRental(more);
        return finish();
    }
    int trainHere() {
        begin(training(local.root));
        return finish();
    }
    int resume(const QStringList& more = {}) {
        begin(QStringList{"resume", toQString(mirror.root)} + more);
        return finish();
    }

    bool awaitMirroredStep(int64_t step) const {
        return catchMoment([&] { return mirror.exists() && std::ssize(readMetrics(mirror.metrics())) >= step; });
    }

    void kill() {
        process.kill();
        finish();
    }

    bool awaitMessage(const QString& part) {
        return QTest::qWaitFor([&] { return (messages += process.readAllStandardError()).contains(part); }, patience);
    }

    // All that a remote run must have in common with a local one. Of its files, those from `firstStep` on.
    static QStringList resultOf(const RunFolder& run, int64_t firstStep = 0) {
        std::string result = lossesOf(run);
        for (const auto& [step, folder] : run.checkpoints())
            if (step >= firstStep)
                result += concat("checkpoint ", step, " ", Hasher().add(stateOf(folder)).hex(),
                                 isFile(run.exportOf(step)) ? ", exported\n" : "\n");
        for (const auto& [step, folder] : run.sampleFolders())
            if (step >= firstStep)
                result += concat("sample ", step, " ", Hasher().add(contentOf(run.sample(step, 1))).hex(), "\n");
        return toQString(result).split('\n');
    }

    fs::path images = scratch / concat("images", awkward);
    fs::path model = scratch / concat("model", awkward);
    RunFolder mirror{scratch / concat("mirror", awkward)};
    RunFolder local{scratch / "local"};
};

} // namespace burnish::testing
