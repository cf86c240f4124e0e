#include "formats/npy.h"
#include "support/support.h"

#include <ATen/ATen.h>

using namespace burnish;
using namespace burnish::testing;

class TestNpy : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void agreesWithNumpy();
    void readsOtherLayouts();
    void widensBf16();
    void keepsNoFileOpen();
    void explainsBrokenFiles_data();
    void explainsBrokenFiles();
};

namespace {

fs::path npyFixture(const std::string& name) {
    return testsFolder() / "fixtures/npy" / (name + ".npy");
}

at::Tensor grid(at::ScalarType type = at::kFloat) {
    return at::arange(6).view({2, 3}).to(type);
}

} // namespace

void TestNpy::agreesWithNumpy() {
    const Scratch scratch;
    const NamedTensors arrays{{"float64", grid(at::kDouble)}, {"float32", grid().t().contiguous().t()},
                              {"float16", grid(at::kHalf)},   {"int64", grid(at::kLong)},
                              {"uint8", grid(at::kByte)},     {"bool", grid(at::kBool)},
                              {"flat", grid().flatten()},     {"scalar", at::full({}, 5.0)},
                              {"empty", at::zeros({0, 3})}};
    for (const auto& [name, array] : arrays) {
        const at::Tensor read = readNpy(npyFixture(name)).read();
        QVERIFY2(read.scalar_type() == array.scalar_type() && read.equal(array), name.c_str());
        writeNpy(scratch / name, array);
        QCOMPARE(contentOf(scratch / name), contentOf(npyFixture(name)));
    }
}

void TestNpy::readsOtherLayouts() {
    QVERIFY(readNpy(npyFixture("by-columns")).read().equal(grid()));
    QVERIFY(readNpy(npyFixture("version-3")).read().equal(grid()));
}

void TestNpy::widensBf16() {
    const Scratch scratch;
    writeNpy(scratch / "array", grid(at::kBFloat16));
    QCOMPARE(contentOf(scratch / "array"), contentOf(npyFixture("float32")));
}

void TestNpy::keepsNoFileOpen() {
    const Scratch scratch;
    const fs::path path = scratch.copy(npyFixture("flat"), "array");
    const LazyTensor array = readNpy(path);
    fs::remove(path);
    VERIFY_CONTAINS(errorOf([&] { array.read(); }), "Cannot read");
}

void TestNpy::explainsBrokenFiles_data() {
    QTest::addColumn<QByteArray>("bytes");
    const auto add = [](const char* cause, const QByteArray& bytes) { QTest::newRow(cause) << bytes; };
    const QByteArray whole = QByteArray::fromStdString(contentOf(npyFixture("float32")));
    const auto with = [&](const char* from, const char* to) { return QByteArray(whole).replace(from, to); };
    add("only 0 bytes", "");
    add("Git LFS pointer", "version 1 of a pointer file");
    add("does not begin as one", "<!DOCTYPE html>");
    add("ends inside its header", whole.left(40));
    add("cut short", whole.chopped(1));
    add("unsupported type >f4", with("<f4", ">f4"));
    add("unsupported type |O", with("'<f4'", "'|O' "));
    add("plain array", with("'<f4'", "[(1)]"));
    add("shape is malformed", with("(2, 3)", "(2, x)"));
    add("no array has the shape [-2, 3]", with("(2, 3)", "(-2,3)"));
}

void TestNpy::explainsBrokenFiles() {
    QFETCH(const QByteArray, bytes);
    const Scratch scratch;
    const fs::path path = scratch.write("file", bytes.toStdString());
    const std::string errorText = errorOf([&] { readNpy(path); });
    VERIFY_CONTAINS(errorText, path);
    VERIFY_CONTAINS(errorText, QTest::currentDataTag());
}

REGISTER_SUITE(TestNpy)
#include "test_npy.moc"
