#include "formats/tensorboard_records.h"
#include "runs/locked_run.h"
#include "session/setup_queries.h"
#include "support/tiny_run.h"

#include <cstring>

using namespace burnish;
using namespace burnish::testing;

class TestTrainerCommands : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void changeNothingThatIsTrained();
    void aPromptLeavesTheUsersEdits();
    void fromAnotherProcessComeInOrderAndOnce();
    void tensorBoardGetsOneLineThroughAResume();
};

namespace {

// The messages of the run's only event file, or none if a checksum is wrong.
std::vector<std::string> boardMessages(const RunFolder& run) {
    const std::vector<fs::path> files = entriesOf(run.tensorBoardFolder());
    const std::string bytes = files.size() == 1 ? contentOf(files.front()) : "";
    const auto numberAt = [&](size_t offset) {
        uint32_t number = 0;
        std::memcpy(&number, bytes.substr(offset, 4).data(), 4);
        return number;
    };
    std::vector<std::string> messages;
    for (size_t offset = 0; offset < bytes.size(); offset += 16 + messages.back().size()) {
        messages.push_back(bytes.substr(offset + 12, numberAt(offset)));
        if (numberAt(offset + 8) != maskedCrc(bytes.substr(offset, 8)) ||
            numberAt(offset + 12 + messages.back().size()) != maskedCrc(messages.back()))
            return {};
    }
    return messages;
}

int64_t countWith(const std::vector<std::string>& messages, const std::string& part) {
    return std::ranges::count_if(messages,
                                 [&](const std::string& message) { return message.find(part) != std::string::npos; });
}

} // namespace

void TestTrainerCommands::changeNothingThatIsTrained() {
    TinyRun plain({loraGroups, "ema=0.9", "steps=12"});
    TinyRun busy({loraGroups, "ema=0.9", "steps=12", "save.keep=0"});
    QCOMPARE(plain.train(), "");
    QCOMPARE(busy.train(5), "");
    Channel channel;
    channel.send(TrainerCommand{TrainerCommand::Kind::Save});
    channel.send(TrainerCommand{TrainerCommand::Kind::AddPrompt, "sun"});
    channel.send(TrainerCommand{TrainerCommand::Kind::Sample});
    train({.from = busy.folder.root}, channel);
    QVERIFY(isFile(busy.folder.sample(5, 2)));
    QVERIFY(isFile(busy.folder.sample(12, 2)));
    QVERIFY(busy.stateAt(12) == plain.stateAt(12));
    QCOMPARE(lossesOf(busy.folder), lossesOf(plain.folder));
}

void TestTrainerCommands::aPromptLeavesTheUsersEdits() {
    const Scratch scratch;
    LockedRun locked(scratch / "run", LockedRun::Kind::New);
    locked.begin({.recipe = RecipeDraft().resolve("starter")}, 0);
    writeDurably(locked.folder().recipe(), "steps: 77");
    const auto addPrompt = [&](const char* prompt) {
        locked.amendRecipe([&](Recipe& recipe) { recipe.preview.prompts.push_back({prompt}); });
    };
    addPrompt("sun");
    QCOMPARE(storedRecipe(locked.folder().root).steps, 77);
    QCOMPARE(storedRecipe(locked.folder().root).preview.prompts.back().text, "sun");

    writeDurably(locked.folder().recipe(), "steps: [");
    VERIFY_CONTAINS(errorOf([&] { addPrompt("moon"); }), "not valid YAML");
    QCOMPARE(contentOf(locked.folder().recipe()), "steps: [");
}

void TestTrainerCommands::fromAnotherProcessComeInOrderAndOnce() {
    const Scratch scratch;
    const RunFolder run{scratch.path()};
    RunLock lock(run);
    sendCommand(run, {.id = "an earlier holder"}, TrainerCommand{TrainerCommand::Kind::Sample});
    QVERIFY(!lock.takeCommand());

    const std::string prompt(5000, '\n');
    for (const Command& command : std::vector<Command>{TrainerCommand{TrainerCommand::Kind::AddPrompt, prompt},
                                                       Request::Pause, TrainerCommand{TrainerCommand::Kind::Save}})
        sendCommand(run, *holderOf(run), command);
    QCOMPARE(std::get<TrainerCommand>(*lock.takeCommand()).prompt, prompt);
    QCOMPARE(std::get<TrainerCommand>(*lock.takeCommand()).kind, TrainerCommand::Kind::Save);
    QCOMPARE(std::get<Request>(*lock.takeCommand()), Request::Pause);
    QVERIFY(!lock.takeCommand());
}

void TestTrainerCommands::tensorBoardGetsOneLineThroughAResume() {
    QCOMPARE(maskedCrc("\x1A\x11"
                       "CRC test, one two"),
             0x5794D08AU); // From TensorBoard's own tests.
    TinyRun run({loraGroups, "save={every_steps: 1, keep: 0}", "preview.every_steps=2"});
    QCOMPARE(run.train(3), "");
    fs::remove_all(run.folder.checkpoint(3)); // As after a crash.
    QCOMPARE(run.resume(), "");

    const std::vector<std::string> messages = boardMessages(run.folder);
    QCOMPARE(countWith(messages, "brain.Event:2"), 1);
    QCOMPARE(countWith(messages, "loss/training"), 4);
    QCOMPARE(countWith(messages, "scores/psnr"), 3);
    QCOMPARE(countWith(messages, "samples/01"), 3);
    QCOMPARE(countWith(messages, contentOf(run.folder.sample(2, 1))), 1);
    QCOMPARE(countWith(messages, "targets/"), 2);
}

REGISTER_SUITE(TestTrainerCommands)
#include "test_trainer_commands.moc"
