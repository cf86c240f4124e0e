#include "runs/tensorboard_writer.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"
#include "formats/tensorboard_records.h"

#include <chrono>

namespace burnish {
namespace {

double now() {
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string stepRecord(double time, const StepMetrics& metrics, const std::string& valLossTag) {
    Scalars scalars{{"loss/training", metrics.loss}, {"lr", metrics.learningRate}, {"seconds", metrics.seconds}};
    if (metrics.validation)
        scalars.emplace_back(valLossTag, metrics.validation->loss);
    for (const GroupMetrics& group : metrics.groups) {
        scalars.emplace_back("gradient_norm/" + group.name, group.gradientNorm);
        scalars.emplace_back("update_ratio/" + group.name, group.updateRatio);
    }
    return scalarsRecord(time, metrics.step, scalars);
}

// From the IHDR chunk, which comes first in every PNG.
Size sizeOfPng(const std::string& png) {
    const auto numberAt = [&](size_t offset) {
        int64_t number = 0;
        for (const char byte : png.substr(std::min(offset, png.size()), 4))
            number = 256 * number + static_cast<uint8_t>(byte);
        return number;
    };
    return {numberAt(16), numberAt(20)};
}

} // namespace

void TensorBoardWriter::start(const RunFolder& run, const MetricsLog& metrics, bool holdsOut) {
    m_run = run;
    m_valLossTag = holdsOut ? "loss/validation" : "loss/fixed_noise";
    // A running TensorBoard picks up a new file only if its name sorts later.
    m_path = run.tensorBoardFolder() / concat("events.out.tfevents.", secondsSince1970(), ".", randomId());
    m_bytes = 0;
    for (const fs::path& earlier : entriesOf(run.tensorBoardFolder()))
        if (earlier.filename().string().starts_with("events.out.tfevents."))
            removeQuietly(earlier);

    double time = now(); // Earlier steps are backdated by their durations.
    for (const StepMetrics& step : metrics.steps())
        time -= step.seconds;
    std::string records = firstEventRecord(time);
    if (const std::optional<double> first = metrics.firstValLoss())
        records += scalarsRecord(time, 0, {{m_valLossTag, *first}});
    for (const StepMetrics& step : metrics.steps())
        records += stepRecord(time += step.seconds, step, m_valLossTag);
    append(records);

    for (const auto& [step, scores] : readScoreHistory(run))
        addScores(step, scores);
    for (const auto& [step, folder] : run.sampleFolders())
        for (size_t slot = 0; isFile(run.sample(step, slot)); ++slot)
            addSample(step, slot);
}

void TensorBoardWriter::addStep(const StepMetrics& metrics) {
    append(stepRecord(now(), metrics, m_valLossTag));
}

void TensorBoardWriter::addScores(int64_t step, const StepScores& scores) {
    const Scores mean = meanOf(scores);
    Scalars scalars;
    for (const auto& [name, member] : scoreFields)
        if (mean.*member)
            scalars.emplace_back(concat("scores/", name), *(mean.*member));
    append(scalarsRecord(now(), step, scalars));
}

void TensorBoardWriter::addSample(int64_t step, size_t slot) {
    addImage(step, "samples/" + zeroPadded(static_cast<int64_t>(slot), 2), m_run.sample(step, slot));
}

void TensorBoardWriter::addTarget(size_t slot) {
    addImage(0, "targets/" + zeroPadded(static_cast<int64_t>(slot), 2), m_run.target(slot));
}

void TensorBoardWriter::addReference(size_t slot, size_t index) {
    addImage(0, concat("references/", zeroPadded(static_cast<int64_t>(slot), 2), "-", index),
             m_run.reference(slot, index));
}

void TensorBoardWriter::addImage(int64_t step, const std::string& tag, const fs::path& file) {
    try {
        const std::string png = readFile(file, UINT32_MAX);
        append(imageRecord(now(), step, tag, sizeOfPng(png), png));
    } catch (const Error&) {
        return;
    }
}

void TensorBoardWriter::append(std::string_view records) {
    if (m_path.empty() || (m_bytes > 0 && !isFile(m_path)))
        return;
    try {
        if (m_bytes == 0)
            createFolder(m_path.parent_path());
        File(m_path, File::Mode::Update).write(m_bytes, records);
        m_bytes += records.size();
    } catch (const Error&) {
        std::error_code ignored;
        fs::resize_file(m_path, m_bytes, ignored); // Half a record would hide all that come after it.
    }
}

} // namespace burnish
