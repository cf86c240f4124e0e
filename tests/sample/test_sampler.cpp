#include "sample/sampler.h"
#include "support/golden.h"

using namespace burnish;
using namespace burnish::testing;

class TestSampler : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void drawsDiffusersImages_data();
    void drawsDiffusersImages();
    void refusesWhatItCannotDraw();
};

void TestSampler::drawsDiffusersImages_data() {
    Golden::addRows("samples.safetensors");
}

void TestSampler::drawsDiffusersImages() {
    const Golden golden("samples.safetensors");
    const auto model = golden.load(allRoles);
    int index = 0;
    for (const nlohmann::json& job : golden.input("samples")) {
        const Image image = generateImage(*model, {job["prompt"],
                                                   job["negative"],
                                                   job["sampler"],
                                                   job["steps"],
                                                   job["guidance"],
                                                   job["seed"],
                                                   {job["width"], job["height"]}});
        const at::Tensor theirs = golden[std::to_string(index++)];
        QCOMPARE(image.size, (Size{theirs.size(1), theirs.size(0)}));
        const double decibels = psnr(levelsOf(image), theirs.flatten());
        qInfo("%s: %.1f dB", job.dump().c_str(), decibels);
        QVERIFY(decibels >= 55);
    }
    QVERIFY(index >= 2);
}

void TestSampler::refusesWhatItCannotDraw() {
    const auto model = openModel({.base = miniSd()}, at::kCPU);
    VERIFY_CONTAINS(errorOf([&] { model->schedule().plan("heun", 20, {}); }),
                    "no sampler `heun` for this model. Choose ddim, ddpm, euler, euler_a");
    VERIFY_CONTAINS(errorOf([&] { model->schedule().plan("ddim", 1000, {}); }), "from 1 to 999");
    VERIFY_CONTAINS(errorOf([&] { model->info().requireSide(66, "--width"); }),
                    "--width is 66, but this model needs a multiple of 4");
}

REGISTER_SUITE(TestSampler)
#include "test_sampler.moc"
