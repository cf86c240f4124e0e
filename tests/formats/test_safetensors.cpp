#include "core/hash.h"
#include "formats/safetensors.h"
#include "support/support.h"

#include <ATen/ATen.h>

using namespace burnish;
using namespace burnish::testing;

class TestSafetensors : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void readsDespiteTrailingBytes();
    void writesAcrossItsBuffer();
    void readsWhatItWrites();
    void explainsBrokenFiles_data();
    void explainsBrokenFiles();
};

namespace {

QByteArray fileOf(QByteArray header, int dataBytes) {
    header.replace('\'', '"');
    const auto length = static_cast<uint64_t>(header.size());
    return QByteArray(reinterpret_cast<const char*>(&length), sizeof length) + header + QByteArray(dataBytes, '\0');
}

} // namespace

void TestSafetensors::readsWhatItWrites() {
    const Scratch scratch;
    const NamedTensors tensors{{"turned", at::arange(6.0).view({2, 3}).t()},
                               {"scalar", at::full({}, 7.0)},
                               {"brain", at::ones({3}, at::kBFloat16)},
                               {"empty", at::zeros({0, 2})}};
    const std::string checksum = writeSafetensors(scratch / "file", tensors);
    QCOMPARE(checksum, Hasher().add(contentOf(scratch / "file")).hex());
    const NamedTensors read = SafetensorsFile(scratch / "file").readAll();
    QCOMPARE(read.size(), tensors.size());
    for (const auto& [name, tensor] : tensors)
        QVERIFY(read.at(name).scalar_type() == tensor.scalar_type() && read.at(name).equal(tensor));
}

void TestSafetensors::explainsBrokenFiles_data() {
    QTest::addColumn<QByteArray>("bytes");
    const auto add = [](const char* cause, const QByteArray& bytes) { QTest::newRow(cause) << bytes; };
    const QByteArray entry = "{'dtype':'F32','shape':[2],'data_offsets':[0,8]}";
    add("only 0 bytes", "");
    add("Git LFS pointer", "version 1 of a pointer file");
    add("limit of 100 MB", "<!DOCTYPE html>");
    add("ends inside its header", fileOf("{'a':" + entry + "}", 0).left(20));
    add("valid JSON object", fileOf("{'a':", 0));
    add("64 levels", fileOf("{'a':" + QByteArray(100'000, '['), 0));
    add("cut short", fileOf("{'a':" + entry + "}", 7));
    add("overlap", fileOf("{'a':" + entry + ",'b':" + entry + "}", 8));
    add("`a` is malformed", fileOf("{'a':{'dtype':'F32','shape':[-2],'data_offsets':[0,8]}}", 8));
    add("do not fit its shape", fileOf("{'a':{'dtype':'F32','shape':[4611686018427387904],'data_offsets':[0,0]}}", 0));
    add("fit its shape [0, 4294967296, 4294967296]",
        fileOf("{'a':{'dtype':'F32','shape':[0,4294967296,4294967296],'data_offsets':[0,0]}}", 0));
}

void TestSafetensors::explainsBrokenFiles() {
    QFETCH(const QByteArray, bytes);
    const Scratch scratch;
    const fs::path path = scratch.write("file", bytes.toStdString());
    const std::string errorText = errorOf([&] { const SafetensorsFile file(path); });
    VERIFY_CONTAINS(errorText, path);
    VERIFY_CONTAINS(errorText, QTest::currentDataTag());
}

void TestSafetensors::readsDespiteTrailingBytes() {
    const Scratch scratch;
    const at::Tensor values = at::arange(5, at::kFloat);
    writeSafetensors(scratch / "plain", {{"a", values}});
    QVERIFY(
        SafetensorsFile(scratch.write("signed", contentOf(scratch / "plain") + "a signature")).read("a").equal(values));
}

void TestSafetensors::writesAcrossItsBuffer() {
    const Scratch scratch;
    const NamedTensors tensors{{"a", at::arange(1'000'003, at::kFloat)}, {"b", at::arange(2'500'001, at::kFloat)}};
    const std::string checksum = writeSafetensors(scratch / "large.safetensors", tensors);
    QCOMPARE(checksum, hashOfFile(scratch / "large.safetensors"));
    for (const auto& [name, tensor] : tensors)
        QVERIFY(SafetensorsFile(scratch / "large.safetensors").read(name).equal(tensor));
}

REGISTER_SUITE(TestSafetensors)
#include "test_safetensors.moc"
