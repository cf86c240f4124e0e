#include "formats/tensor_file.h"
#include "formats/torch_file.h"
#include "support/support.h"

#include <ATen/ATen.h>
#include <csignal>
#include <sys/resource.h>

using namespace burnish;
using namespace burnish::testing;
using namespace std::string_literals;

class TestTorchFile : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void readsEveryLayout_data();
    void readsEveryLayout();
    void skipsRareTypes();
    void executesNothing();
    void readsATensorOnlyWhenAsked();
    void survivesTangledPickles_data();
    void survivesTangledPickles();
    void explainsBrokenFiles_data();
    void explainsBrokenFiles();
    void refusesAPickleOverTheLimit();
    void writesOneTensorAtATime();
    void passesOnAFailureToRead();
    void reportsAFailureToWrite();
};

namespace {

fs::path torchFixture(const std::string& name) {
    return testsFolder() / "fixtures/torch" / name;
}

QByteArray bytesOfFixture(const std::string& name) {
    return QByteArray::fromStdString(contentOf(torchFixture(name)));
}

constexpr std::string_view legacyStart = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.}.";

// A legacy file with these opcodes, and the storage "0" of four floats if they name it.
QByteArray pickled(const std::string& opcodes) {
    const bool hasStorage = opcodes.find("FloatStorage") != std::string::npos;
    const std::string storages = hasStorage ? "]U\1"
                                              "0a.\4"s +
                                                  std::string(7 + 16, '\0')
                                            : "].";
    return QByteArray::fromStdString(concat(legacyStart, opcodes, ".", storages));
}

std::string vectorOpcodes(int32_t offset, int32_t length, int32_t stride) {
    const auto integer = [](int32_t value) {
        return concat("J", std::string_view(reinterpret_cast<char*>(&value), 4));
    };
    return concat("ctorch._utils\n_rebuild_tensor_v2\n((U\7storagectorch\nFloatStorage\nU\1", "0U\3cpuK\4NtQ",
                  integer(offset), integer(length), "\x85", integer(stride), "\x85tR");
}

std::string repeated(const std::string& part, int times) {
    return QByteArray::fromStdString(part).repeated(times).toStdString();
}

} // namespace

void TestTorchFile::readsEveryLayout_data() {
    QTest::addColumn<QString>("name");
    for (const char* name : {"2.pt", "2.ckpt", "3.ckpt", "4.pt", "5.ckpt", "deflated.pt", "gpu.pt"})
        QTest::newRow(name) << QString("layouts-") + name;
}

void TestTorchFile::readsEveryLayout() {
    QFETCH(const QString, name);
    const Scratch scratch;
    const TensorFile file(scratch.copy(torchFixture(name.toStdString()), "misnamed.safetensors"));
    const NamedTensors expected = SafetensorsFile(torchFixture("layouts.safetensors")).readAll();
    QCOMPARE(file.weights.size(), expected.size());
    QVERIFY(file.notes.empty());
    for (const auto& [key, tensor] : expected) {
        const at::Tensor read = file.weights.at(key).read();
        QVERIFY2(read.scalar_type() == tensor.scalar_type() && read.is_contiguous() && read.equal(tensor), key.c_str());
    }
}

void TestTorchFile::skipsRareTypes() {
    const TensorFile file(torchFixture("rare-types.ckpt"));
    QCOMPARE(file.weights.size(), 2);
    for (const char* name : {"plain", "tagged"})
        QVERIFY(file.weights.at(name).read().equal(at::ones({2})));
    for (const char* type : {"complex64", "float8_e4m3fn", "meta", "sparse"})
        VERIFY_CONTAINS(join(file.notes, " "), type);
}

void TestTorchFile::executesNothing() {
    const Scratch scratch;
    const fs::path before = fs::current_path();
    fs::current_path(scratch.path());
    const TensorFile file(torchFixture("objects.ckpt")); // In Python it makes a file here.
    fs::current_path(before);
    QVERIFY(fs::is_empty(scratch.path()));
    VERIFY_CONTAINS(join(file.notes, " "), "`io.open`");
}

void TestTorchFile::readsATensorOnlyWhenAsked() {
    const Scratch scratch;
    const at::Tensor letters = at::full({64}, 'x', at::kByte);
    writeTorchFile(scratch / "file", {{"hurt", LazyTensor::of(letters)}, {"whole", LazyTensor::of(letters + 1)}});
    std::string bytes = contentOf(scratch / "file");
    bytes[bytes.find(bytesOf(letters))] = '?';
    const TensorFile file(scratch.write("file", bytes));
    QVERIFY(file.weights.at("whole").read().equal(letters + 1));
    VERIFY_CONTAINS(errorOf([&] { file.weights.at("hurt").read(); }), "does not match its checksum");
}

void TestTorchFile::survivesTangledPickles_data() {
    QTest::addColumn<QByteArray>("bytes");
    const auto add = [](const char* name, const std::string& opcodes) {
        QTest::newRow(name) << pickled("}U\1w" + vectorOpcodes(0, 4, 1) + "sU\4junk" + opcodes + "s");
    };
    add("a list that holds itself", "]q\1h\1ah\1a");
    add("an object that is its own state", "cm\nC\n)\x81q\1h\1b");
    add("a deep nest", "N" + repeated("\x85", 200'000));
    add("a long chain of calls", "cm\nf\n" + repeated(")R", 200'000));
    add("objects that share without end", "cm\nC\nq\1)\x81q\2" + repeated("0h\1)\x81h\2h\2\x86"s + "bq\2", 25));
}

void TestTorchFile::survivesTangledPickles() {
    QFETCH(const QByteArray, bytes);
    const Scratch scratch;
    QCOMPARE(TensorFile(scratch.write("file", bytes.toStdString())).weights.at("w").shape, Shape{4});
}

void TestTorchFile::explainsBrokenFiles_data() {
    QTest::addColumn<QByteArray>("bytes");
    const auto add = [](const char* cause, const QByteArray& bytes) { QTest::newRow(cause) << bytes; };
    add("is empty", "");
    add("only 2 bytes", "PK");
    add("Git LFS pointer", "version 1 of a pointer file");
    add("web page", "\n<!DOCTYPE html>");
    add("GGUF file of version", "GGUF" + QByteArray(40, '\3'));
    add("plain Python pickle", "\x80\x04" + QByteArray(40, 'N'));
    add("neither", QByteArray(40, 'a'));
    add("TorchScript", bytesOfFixture("script.pt"));
    add("no data.pkl", bytesOfFixture("layouts-2.pt").replace("data.pkl", "notes.md"));
    add("lacks the storage `1`", bytesOfFixture("layouts-2.pt").replace("data/1", "data/x"));
    add("zip file: it is cut short", bytesOfFixture("layouts-2.pt").chopped(100));
    add("torch.save file: it is cut short", bytesOfFixture("layouts-2.ckpt").chopped(1));
    add("pickle is cut short", bytesOfFixture("layouts-2.ckpt").left(300));
    add("big-endian", bytesOfFixture("layouts-2.ckpt").replace("endianq\2\x88", "endianq\2\x89"));
    add("unknown opcode 255", pickled("\xff"));
    add("malformed", pickled("h\7"));
    add("shape [4] does not lie within", pickled(vectorOpcodes(1, 4, 1)));
    add("shape [3] does not lie within", pickled(vectorOpcodes(0, 3, 2)));
    add("shape [2] does not lie within", pickled(vectorOpcodes(3, 2, -1)));
    add("expand to far more", bytesOfFixture("expanded.pt"));
    add("far more than the file", pickled("(" + repeated(vectorOpcodes(0, 1'000'000, 0), 10) + "t"));
    add("expands past the limit", pickled("N" + repeated("q\1h\1\x86", 50)));
    add("4,000,000 opcodes", pickled(repeated("(", 4'000'000)));
}

void TestTorchFile::explainsBrokenFiles() {
    QFETCH(const QByteArray, bytes);
    const Scratch scratch;
    const fs::path path = scratch.write("file", bytes.toStdString());
    const std::string errorText = errorOf([&] { const TensorFile file(path); });
    VERIFY_CONTAINS(errorText, path);
    VERIFY_CONTAINS(errorText, QTest::currentDataTag());
}

void TestTorchFile::refusesAPickleOverTheLimit() {
    const Scratch scratch;
    const fs::path path = scratch.write("file", concat(legacyStart, "X\xff\xff\xff\x07"));
    fs::resize_file(path, 200'000'000);
    VERIFY_CONTAINS(errorOf([&] { const TensorFile file(path); }), "limit of 100 MB");
}

void TestTorchFile::writesOneTensorAtATime() {
    const Scratch scratch;
    at::Tensor last = at::zeros({2});
    int64_t mostHolders = 0;
    const LazyTensor tensor{at::kFloat, {2}, "source", [&] {
                                mostHolders = std::max(mostHolders, static_cast<int64_t>(last.use_count()));
                                last = at::ones({2});
                                return last;
                            }};
    writeTorchFile(scratch / "file", {{"a", tensor}, {"b", tensor}, {"c", tensor}});
    QCOMPARE(mostHolders, 1);
}

void TestTorchFile::passesOnAFailureToRead() {
    const Scratch scratch;
    const LazyTensor tensor{at::kFloat, {2}, "source", []() -> at::Tensor { throw badInput("Problem.", "Remedy."); }};
    QCOMPARE(errorOf([&] { writeTorchFile(scratch / "file", {{"a", tensor}}); }), "Problem. Remedy.");
}

void TestTorchFile::reportsAFailureToWrite() {
    const Scratch scratch;
    std::signal(SIGXFSZ, SIG_IGN);
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit small{1 << 20, usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    std::string problem;
    try {
        writeTorchFile(scratch / "file", {{"large", LazyTensor::of(at::zeros({2'000'000}))}});
    } catch (const Error& error) {
        problem = error.problem();
    }
    setrlimit(RLIMIT_FSIZE, &usual);
    VERIFY_CONTAINS(problem, "File too large");
}

REGISTER_SUITE(TestTorchFile)
#include "test_torch_file.moc"
