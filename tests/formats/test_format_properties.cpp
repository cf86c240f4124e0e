#include "formats/torch_file.h"
#include "support/reading.h"
#include "support/support.h"

#include <ATen/ATen.h>
#include <QRandomGenerator>

using namespace burnish;
using namespace burnish::testing;

// Seeded, so every run tries the same files. tests/fuzz/run goes further.
class TestFormatProperties : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void readsBackWhatItWrites();
    void refusesEveryTruncation_data();
    void refusesEveryTruncation();
    void readsOrRefusesMutations();
    void readsOrRefusesMutatedQuantisedFiles();
};

namespace {

int below(size_t limit, QRandomGenerator& random) {
    return random.bounded(static_cast<int>(limit));
}

at::Tensor randomTensor(QRandomGenerator& random) {
    constexpr std::array types{at::kDouble, at::kFloat, at::kHalf, at::kBFloat16, at::kLong,
                               at::kInt,    at::kShort, at::kChar, at::kByte,     at::kBool};
    Shape shape(random.bounded(5));
    for (int64_t& side : shape)
        side = random.bounded(6);
    const at::Tensor tensor = (at::rand(shape) * 100).to(types.at(below(types.size(), random)));
    return tensor.dim() > 1 && random.bounded(2) == 0 ? tensor.transpose(0, -1) : tensor;
}

bool isSame(const LazyTensor& lazy, const at::Tensor& tensor) {
    return lazy.type == tensor.scalar_type() && lazy.shape == tensor.sizes() && lazy.read().equal(tensor);
}

Reader readerOf(const fs::path& path) {
    if (path.extension() == ".npy")
        return readAllOfNpy;
    return path.extension() == ".safetensors" ? readAllOfSafetensors : readAllOfTensorFile;
}

void mutate(std::string& bytes, QRandomGenerator& random) {
    const size_t place = below(bytes.size(), random);
    const size_t length = random.bounded(1, 9);
    switch (random.bounded(5)) {
    case 0:
        bytes.replace(place, length, length, '\xff');
        break;
    case 1:
        bytes.insert(place, bytes.substr(below(bytes.size(), random), length));
        break;
    case 2:
        bytes.erase(place, length);
        break;
    case 3:
        ++bytes[place];
        break;
    default:
        bytes[place] = static_cast<char>(random.bounded(256));
    }
}

} // namespace

void TestFormatProperties::readsBackWhatItWrites() {
    const Scratch scratch;
    QRandomGenerator random(8);
    at::manual_seed(8);
    for (int trial = 0; trial < 30; ++trial) {
        NamedTensors tensors;
        LazyTensors lazy;
        for (int index = 0; index < trial; ++index) {
            const std::string name = concat("層 \"", index, "\"\n.weight");
            tensors[name] = randomTensor(random);
            lazy[name] = LazyTensor::of(tensors[name]);
            writeNpy(scratch / "array", tensors[name]);
            QVERIFY(isSame(readNpy(scratch / "array").as(lazy[name].type), tensors[name]));
        }
        streamSafetensors(scratch / "safetensors", lazy);
        writeTorchFile(scratch / "torch", lazy);
        for (const char* format : {"safetensors", "torch"}) {
            const TensorFile file(scratch / format);
            QCOMPARE(file.weights.size(), tensors.size());
            for (const auto& [name, tensor] : tensors)
                QVERIFY2(isSame(file.weights.at(name), tensor), format);
        }
    }
}

void TestFormatProperties::refusesEveryTruncation_data() {
    QTest::addColumn<QString>("name");
    for (const char* name : {"npy/flat.npy", "torch/layouts.safetensors", "torch/layouts-2.pt", "torch/layouts-5.ckpt",
                             "../golden/quantised/blocks.gguf"})
        QTest::newRow(name) << name;
}

void TestFormatProperties::refusesEveryTruncation() {
    QFETCH(const QString, name);
    const Scratch scratch;
    const fs::path path =
        scratch.copy(testsFolder() / "fixtures" / name.toStdString(), fs::path(name.toStdString()).filename());
    QVERIFY(isAccepted(readerOf(path), path));
    for (uint64_t size = fs::file_size(path); size > 0; --size) {
        fs::resize_file(path, size - 1);
        QVERIFY2(!isAccepted(readerOf(path), path), qPrintable(QString::number(size - 1)));
    }
}

void TestFormatProperties::readsOrRefusesMutations() {
    const Scratch scratch;
    File file(scratch / "file", File::Mode::Replace);
    int accepted = 0;
    for (const char* folder : {"fixtures/npy", "fixtures/torch"}) {
        for (const fs::path& fixture : entriesOf(testsFolder() / folder)) {
            const std::string whole = contentOf(fixture);
            QRandomGenerator random(8);
            for (int trial = 0; trial < 200; ++trial) {
                std::string bytes = whole;
                for (int count = 0; count <= trial % 3; ++count)
                    mutate(bytes, random);
                file.write(0, bytes);
                file.truncate(bytes.size());
                try {
                    accepted += isAccepted(readerOf(fixture), file.path()) ? 1 : 0;
                } catch (const std::exception& error) {
                    QFAIL(concat(fixture, ", trial ", trial, ": ", error.what()).c_str());
                }
            }
        }
    }
    QVERIFY2(accepted > 500, qPrintable(QString::number(accepted))); // So the mutations reach past the first checks.
}

// The mutations go where the structure is: into the headers, and the markers at the end of the safetensors file.
void TestFormatProperties::readsOrRefusesMutatedQuantisedFiles() {
    const Scratch scratch;
    for (const char* name : {"blocks.gguf", "qwen3vl.gguf", "int8.safetensors"}) {
        const std::string whole = contentOf(quantisedFile(name));
        QRandomGenerator random(8);
        int accepted = 0;
        for (int trial = 0; trial < 1000; ++trial) {
            const size_t start = trial % 4 == 0 ? whole.size() - 200 : 0;
            std::string part = whole.substr(start, 1000);
            mutate(part, random);
            const fs::path path = scratch.write(name, std::string(whole).replace(start, 1000, part));
            try {
                accepted += isAccepted(readerOf(path), path) ? 1 : 0;
            } catch (const std::exception& error) {
                QFAIL(concat(name, ", trial ", trial, ": ", error.what()).c_str());
            }
        }
        QVERIFY2(accepted > 20 && accepted < 900, qPrintable(QString::number(accepted)));
    }
}

REGISTER_SUITE(TestFormatProperties)
#include "test_format_properties.moc"
