#include "remote/portable_copy.h"

#include "core/installation.h"
#include "core/os_resources.h"
#include "core/text.h"
#include "remote/ssh.h"

#include <QLibraryInfo>
#include <QRegularExpression>
#include <ranges>

namespace burnish {
namespace {

// The host's LD_LIBRARY_PATH comes last. In a container, it may lead to the driver.
constexpr const char* launcher = R"script(#!/bin/sh
bin=$(dirname "$(readlink -f "$0")")
own='$ORIGIN/../lib/burnish'
export QT_PLUGIN_PATH="$bin/../lib/burnish/qt"
exec "$bin/../lib/burnish/system/ld-linux-x86-64.so.2" \
    --library-path "$own/system:$own/torch/lib:$own/nvidia/cu13/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
    "$bin/burnish.elf" "$@"
)script";

// By the name that the loader asks for.
std::map<std::string, fs::path> librariesOf(const std::vector<fs::path>& binaries) {
    std::vector<std::string> command{"env", concat("LD_LIBRARY_PATH=", pluginsFolder() / "system"), "ldd"};
    command.insert(command.end(), binaries.begin(), binaries.end());
    Subprocess ldd;
    ldd.launch(command, "libc-bin");
    ldd.waitForFinished(-1);
    static const QRegularExpression found(R"(^\t(?:\S+ => )?(/.*) \(0x)", QRegularExpression::MultilineOption);
    std::map<std::string, fs::path> libraries;
    for (const QRegularExpressionMatch& match : found.globalMatch(QFile::decodeName(ldd.readAll()))) {
        const fs::path path = QFile::encodeName(match.captured(1)).toStdString();
        libraries.emplace(path.filename(), path);
    }
    if (!libraries.contains("ld-linux-x86-64.so.2") || !libraries.contains("libtorch_cpu.so"))
        throw failure("This Burnish cannot list its libraries, or is not built for x86-64 and glibc.",
                      "Install Burnish on that machine yourself, and put it on the PATH.");
    return libraries;
}

// Each file's source, by its path in the copy.
std::map<fs::path, fs::path> portableFiles() {
    const fs::path lib = "lib/burnish";
    const std::map<std::string, fs::path> linked = librariesOf({executablePath()});
    const auto beside = [&](const char* library) {
        return linked.contains(library) ? linked.at(library).parent_path() : fs::path();
    };
    std::map<fs::path, fs::path> files{{"bin/burnish.elf", executablePath()}};
    const auto add = [&](const fs::path& folder, const fs::path& file) {
        if (isFile(file))
            files.emplace(folder / file.filename(), file);
    };

    // What is loaded only as it runs.
    const fs::path qt = QFile::encodeName(QLibraryInfo::path(QLibraryInfo::PluginsPath)).toStdString();
    add(lib / "qt/tls", qt / "tls/libqopensslbackend.so");
    add(lib / "qt/imageformats", qt / "imageformats/libqgif.so");
    add(lib, pluginsFolder() / "libburnish_jxl.so"); // Parquet is unpacked before it is sent.
    add(lib / "system", beside("libcrypto.so.3") / "libssl.so.3");
    for (const fs::path& folder : {pluginsFolder() / "heif", beside("libheif.so.1") / "libheif/plugins"})
        for (const char* decoder : {"libheif-aomdec.so", "libheif-dav1d.so", "libheif-libde265.so"})
            add(lib / "heif", folder / decoder);
    std::vector<fs::path> binaries{executablePath()};
    std::ranges::copy(files | std::views::values, std::back_inserter(binaries));

    const fs::path torch = beside("libtorch_cpu.so");
    for (const fs::path& file : entriesOf(torch))
        add(lib / "torch/lib", file);
    for (const char* name : {"libcudart.so.13", "libcupti.so.13"})
        add(lib / "nvidia/cu13/lib", torch / "../../nvidia/cu13/lib" / name);
    for (const auto& [name, file] : librariesOf(binaries))
        if (!files.contains(lib / "torch/lib" / name) && !files.contains(lib / "nvidia/cu13/lib" / name))
            add(lib / "system", file);
    for (const char* name : {"libdl.so.2", "libpthread.so.0", "libresolv.so.2", "librt.so.1", "libutil.so.1"})
        add(lib / "system", beside("libc.so.6") / name); // NVIDIA's libraries ask for these.

    for (const fs::path& file : entriesOf(pluginsFolder()))
        add(lib, file);
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(resourcesFolder()))
        add("share/burnish" / entry.path().lexically_relative(resourcesFolder()).parent_path(), entry.path());
    return files;
}

} // namespace

void linkPortableCopy(const fs::path& folder) {
    for (const auto& [path, source] : portableFiles()) {
        createFolder((folder / path).parent_path());
        fs::create_symlink(source, folder / path);
    }
    writeDurably(folder / "bin/burnish", launcher);
    fs::permissions(folder / "bin/burnish", fs::perms::owner_all);
}

uint64_t portableCopyBytes() {
    uint64_t bytes = 0;
    for (const auto& [path, source] : portableFiles())
        bytes += stampOf(source).bytes;
    return bytes;
}

} // namespace burnish
