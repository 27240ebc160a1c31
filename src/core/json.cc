extern "C" {
#include "core/json.h"

#include "core/text.h"
}

#include <simdjson.h>

namespace {

using token = simdjson::ondemand::json_type;

bool read_value(simdjson::ondemand::value value, json_type *type, std::string_view *text) {
    token found;
    if (value.type().get(found) != simdjson::SUCCESS) return false;
    if (found == token::string) {
        *type = JSON_STRING;
        return value.get_string().get(*text) == simdjson::SUCCESS;
    }
    if (simdjson::to_json_string(value).get(*text) != simdjson::SUCCESS) return false;
    *text = text->substr(0, text->find_last_not_of(" \t\r\n") + 1);
    if (found == token::null) {
        *type = JSON_NULL;
        return *text == "null";
    }
    if (found == token::boolean) {
        *type = JSON_BOOLEAN;
        return *text == "true" || *text == "false";
    }
    *type = found == token::number ? JSON_NUMBER : JSON_NESTED;
    return true;
}

} // namespace

bool json_each_member(slice text, json_visitor *visit, void *context) {
    thread_local simdjson::ondemand::parser parser;
    thread_local std::string padded;
    padded.assign(text.data, text.size).append(simdjson::SIMDJSON_PADDING, ' ');
    simdjson::ondemand::document document;
    simdjson::ondemand::object object;
    if (parser.iterate(padded.data(), text.size, padded.size()).get(document) != simdjson::SUCCESS ||
        document.get_object().get(object) != simdjson::SUCCESS)
        return false;
    for (auto member : object) {
        std::string_view key;
        std::string_view value_text;
        simdjson::ondemand::value value;
        json_type type;
        if (member.unescaped_key().get(key) != simdjson::SUCCESS ||
            member.value().get(value) != simdjson::SUCCESS || !read_value(value, &type, &value_text))
            return false;
        visit(context, slice{key.data(), key.size()}, type, slice{value_text.data(), value_text.size()});
    }
    return document.current_location().error() == simdjson::OUT_OF_BOUNDS; // nothing follows the object
}

// Here rather than in text.c, so that only one file pays for compiling simdjson.h.
bool utf8_is_valid(slice text) {
    return simdjson::validate_utf8(text.data, text.size);
}
