#include "observe/kernels.hpp"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <span>

#include "core/core.hpp"

namespace sim {
namespace {

constexpr std::array kFileNames{"brisc", "ncrisc", "trisc0", "trisc1", "trisc2"};

using Bytes = std::span<const u8>;

std::vector<u8> read_from(const Text& path, long offset) {
    std::vector<u8> bytes;
    if (std::FILE* file = std::fopen(path.c_str(), "rbe")) {
        const long size = std::fseek(file, 0, SEEK_END) == 0 ? std::ftell(file) - offset : 0;
        if (size > 0 && std::fseek(file, offset, SEEK_SET) == 0) {
            bytes.resize(size);
            bytes.resize(std::fread(bytes.data(), 1, size, file));
        }
        std::fclose(file);
    }
    return bytes;
}

// Another worker may be writing the file, so nothing in it is taken on trust.
Bytes part(Bytes whole, u64 offset, u64 size) {
    return offset + size <= whole.size() ? whole.subspan(offset, size) : Bytes{};
}

template <class T>
T record(Bytes whole, u64 offset) {
    return part(whole, offset, sizeof(T)).empty() ? T{} : load<T>(whole.data() + offset);
}

bool is_named(Bytes names, u32 offset, const char* name) {
    const Bytes found = part(names, offset, std::strlen(name) + 1);
    return !found.empty() && std::memcmp(found.data(), name, found.size()) == 0;
}

void read_elf(Bytes file, Kernel& kernel) {
    const auto header = record<Elf32_Ehdr>(file, 0);
    const auto section = [&](u32 index) {
        return record<Elf32_Shdr>(file, header.e_shoff + index * sizeof(Elf32_Shdr));
    };
    const auto contents = [&](const Elf32_Shdr& of) { return part(file, of.sh_offset, of.sh_size); };
    for (u32 index = 0; index < header.e_shnum; ++index) {
        const Elf32_Shdr each = section(index);
        const Bytes bytes = contents(each);
        if (is_named(contents(section(header.e_shstrndx)), each.sh_name, ".text")) {
            kernel.address = each.sh_addr;
            kernel.code.assign(bytes.begin(), bytes.end());
        }
        if (each.sh_type != SHT_SYMTAB) continue;
        const Bytes names = contents(section(each.sh_link));
        for (size_t offset = 0; offset < bytes.size(); offset += sizeof(Elf32_Sym)) {
            const auto symbol = record<Elf32_Sym>(bytes, offset);
            if (is_named(names, symbol.st_name, "sem_l1_base")) kernel.semaphores = symbol.st_value;
            if (is_named(names, symbol.st_name, "rta_l1_base")) kernel.arguments[0] = symbol.st_value;
            if (is_named(names, symbol.st_name, "crta_l1_base")) kernel.arguments[1] = symbol.st_value;
            if (is_named(names, symbol.st_name, "noc_nonposted_atomics_acked"))
                kernel.answers_due[0] = symbol.st_value;
            if (is_named(names, symbol.st_name, "noc_nonposted_writes_acked"))
                kernel.answers_due[1] = symbol.st_value;
            if (is_named(names, symbol.st_name, "cb_interface")) {
                kernel.table = symbol.st_value;
                kernel.table_bytes = symbol.st_size;
            }
        }
    }
}

}  // namespace

void Kernels::catch_up() {
    std::vector<u8> bytes = read_from(log_, bytes_read_);
    constexpr char kKey[] = "path: ";
    for (auto line = bytes.begin(), end = line; (end = std::find(line, bytes.end(), '\n')) != bytes.end();
         line = end + 1) {
        bytes_read_ += end - line + 1;
        *end = 0;
        const char* const text = reinterpret_cast<const char*>(&*line);
        const char* const key = text + std::strspn(text, " ");
        if (std::strncmp(key, kKey, sizeof kKey - 1) == 0) add(key + sizeof kKey - 1);
    }
}

void Kernels::add(const char* path) {
    const auto known = std::find_if(by_age_.begin(), by_age_.end(), [path](const Folder* each) {
        return std::strcmp(each->path.c_str(), path) == 0;
    });
    if (known != by_age_.end()) {
        std::rotate(known, known + 1, by_age_.end());
        return;
    }
    by_age_.push_back(&folders_.emplace_back());
    by_age_.back()->path << path;
}

void Kernels::load(Folder& folder, Role role) {
    Kernel& kernel = folder.kernels[role];
    kernel.elf = join(folder.path, "/", kFileNames[role], "/", kFileNames[role], ".elf");
    // ttnn keeps a copy as it changed it, to run at any address. One that is not there yet may come.
    read_elf(read_from(join(kernel.elf, ".xip.elf"), 0), kernel);
    if (kernel.code.empty() && role == kReader) {  // unchanged, if it is for Wormhole's instruction RAM
        read_elf(read_from(kernel.elf, 0), kernel);
        if (kernel.address < kInstructionRam) kernel.code.clear();
    }
    folder.is_looked_at[role] = !kernel.code.empty() || access(kernel.elf.c_str(), F_OK) != 0;
}

const Kernel* Kernels::find(const Processor& processor) {
    for (auto folder = by_age_.rbegin(); folder != by_age_.rend(); ++folder) {
        if (!(*folder)->is_looked_at[processor.role]) load(**folder, processor.role);
        const Kernel& kernel = (*folder)->kernels[processor.role];
        const std::vector<u8>& code = kernel.code;
        const u32* const loaded = code.empty() ? nullptr : processor.code_at(processor.entry, code.size());
        if (loaded != nullptr && std::memcmp(loaded, code.data(), code.size()) == 0) return &kernel;
    }
    return nullptr;
}

}  // namespace sim
