// Text, and JSON made of it.
#pragma once

#include <array>
#include <concepts>
#include <cstdio>
#include <utility>
#include <vector>

#include "base/bits.hpp"

namespace sim {

struct Hex {
    u64 value;
};
struct Grouped {  // 1,024
    i64 value;
};
struct Counted {  // 1 page, 2 pages
    i64 value;
    const char* noun;
};

class Text {
public:
    const char* c_str() const { return chars_.data(); }
    size_t size() const { return chars_.size() - 1; }

    Text& append(const char* start, size_t size) {
        chars_.insert(chars_.end() - 1, start, start + size);
        return *this;
    }
    Text& operator<<(const char* text) { return append(text, std::strlen(text)); }
    Text& operator<<(const Text& text) { return append(text.c_str(), text.size()); }
    Text& operator<<(std::integral auto value) { return print("%lld", static_cast<long long>(value)); }
    Text& operator<<(Hex hex) { return print("0x%llx", static_cast<long long>(hex.value)); }
    Text& operator<<(Grouped number) {
        if (number.value < 1000) return *this << number.value;
        return (*this << Grouped{number.value / 1000}).print(",%03lld", number.value % 1000);
    }
    Text& operator<<(Counted count) {
        return *this << Grouped{count.value} << " " << count.noun << (count.value == 1 ? "" : "s");
    }

private:
    Text& print(const char* format, long long value) {
        std::array<char, 32> digits{};
        return append(digits.data(), std::snprintf(digits.data(), digits.size(), format, value));
    }

    std::vector<char> chars_{'\0'};
};

template <class... Parts>
Text join(const Parts&... parts) {
    Text text;
    (text << ... << parts);
    return text;
}

class Json {
public:
    const Text& text() const { return text_; }

    template <class Fill>
    Json& object(const Fill& fill) {
        return nested("{", fill, "}");
    }
    template <class Fill>
    Json& array(const Fill& fill) {
        return nested("[", fill, "]");
    }
    Json& key(const char* name) {
        value(name).text_ << ":";
        needs_comma_ = false;
        return *this;
    }
    Json& raw(const char* json) {
        next() << json;
        return *this;
    }
    Json& value(bool flag) { return raw(flag ? "true" : "false"); }
    Json& value(std::integral auto number) {
        next() << number;
        return *this;
    }
    Json& value(const Text& text) { return value(text.c_str()); }
    Json& value(const char* string) {
        next() << "\"";
        for (; *string != 0; ++string) {
            const u8 code = *string;
            if (code >= ' ' && code != '"' && code != '\\') {
                text_.append(string, 1);
            } else {
                text_ << "\\u00" << (code >> 4);
                text_.append(&"0123456789abcdef"[code & 15], 1);
            }
        }
        text_ << "\"";
        return *this;
    }
    template <class... Values>
    Json& list(const Values&... values) {
        return array([&] { (value(values), ...); });
    }

private:
    Text& next() {
        if (needs_comma_) text_ << ",";
        needs_comma_ = true;
        return text_;
    }
    template <class Fill>
    Json& nested(const char* open, const Fill& fill, const char* close) {
        next() << open;
        needs_comma_ = false;
        fill();
        text_ << close;
        needs_comma_ = true;
        return *this;
    }

    Text text_;
    bool needs_comma_ = false;
};

}  // namespace sim
