extern "C" {
#include "core/time_format.h"

#include "core/number.h"
}

#include <cctz/time_zone.h>
#include <map>
#include <string>

struct time_format {
    std::string pattern;     // in cctz's directives
    std::string before_zone; // the pattern up to a closing %z or %Z, or empty
    std::string date;        // goes in front of the text when the pattern has no date
    cctz::time_zone zone;
};

namespace {

using nano_time = std::chrono::nanoseconds;

bool find_zone(const std::string &name, cctz::time_zone *zone) {
    // Abbreviations that logs carry and the zone database does not define.
    static const std::map<std::string, int> hours = {{"Z", 0},    {"UT", 0},   {"UTC", 0},  {"GMT", 0},
                                                     {"EST", -5}, {"EDT", -4}, {"CST", -6}, {"CDT", -5},
                                                     {"MST", -7}, {"MDT", -6}, {"PST", -8}, {"PDT", -7},
                                                     {"JST", 9},  {"KST", 9},  {"CEST", 2}, {"BST", 1}};
    if (name.empty()) return false;
    moment probe;
    auto known = hours.find(name);
    if (known != hours.end()) {
        *zone = cctz::fixed_time_zone(std::chrono::hours(known->second));
    } else if (name[0] == '+' || name[0] == '-') {
        if (!moment_parse(slice_of(("00:00" + name).c_str()), KIND_TIMETZ, &probe)) return false;
        *zone = cctz::fixed_time_zone(std::chrono::seconds(probe.offset));
    } else {
        // cctz also opens paths and "localtime", which would tie a result to the machine.
        bool is_name = name[0] >= 'A' && name[0] <= 'Z' && name.find('.') == std::string::npos;
        return is_name && cctz::load_time_zone(name, zone);
    }
    return true;
}

// Rewrites one directive, given without its %.
std::string translate(const std::string &directive) {
    if (directive == "L") return "%E3f";
    if (directive == "N") return "%E9f";
    if (directive.size() == 2 && directive[1] == 'N') return std::string("%E") + directive[0] + "f";
    if (directive == ":z") return "%Ez";
    if (directive == "F") return "%Y-%m-%d";
    if (directive == "T") return "%H:%M:%S";
    return "%" + directive;
}

std::string translate_pattern(const std::string &pattern, bool *has_date) {
    std::string out;
    for (size_t at = 0; at < pattern.size();) {
        size_t letter = pattern[at] == '%' ? pattern.find_first_not_of("-_:0123456789E*", at + 1) : at;
        if (letter == at || letter == std::string::npos) {
            out += pattern[at++];
            continue;
        }
        *has_date = *has_date || strchr("YyCmdebBhjFDxcsQ", pattern[letter]) != nullptr;
        out += translate(pattern.substr(at + 1, letter - at));
        at = letter + 1;
    }
    // cctz lets %Y take every digit in sight, which would swallow the month of 20240131.
    for (size_t at = 0; (at = out.find("%Y%", at)) != std::string::npos;) out.replace(at, 2, "%E4Y");
    return out;
}

cctz::time_point<cctz::seconds> instant_of(moment m) {
    return cctz::time_point<cctz::seconds>(cctz::seconds(m.seconds));
}

bool parse_in(const std::string &pattern, const std::string &text, const cctz::time_zone &zone, moment *m) {
    cctz::time_point<cctz::seconds> instant;
    cctz::detail::femtoseconds fraction{};
    // The public cctz::parse returns one duration, and 64 bits of nanoseconds end in the year 2262.
    if (!cctz::detail::parse(pattern, text, zone, &instant, &fraction)) return false;
    auto nanos = std::chrono::duration_cast<nano_time>(fraction);
    *m = moment{instant.time_since_epoch().count(), static_cast<uint32_t>(nanos.count()), 0};
    return nanos == fraction && moment_is_finite(*m);
}

} // namespace

time_format *time_format_new(const char *pattern, const char *zone, const char *date, failure *why) {
    time_format format;
    moment probe;
    if (!find_zone(zone, &format.zone)) {
        fail(why, "unknown time zone '%s'; use a name such as Asia/Tokyo or an offset such as +09:00", zone);
        return nullptr;
    }
    if (!moment_parse(slice_of(date), KIND_DATE, &probe)) {
        fail(why, "'%s' is not a date; write it as YYYY-MM-DD", date);
        return nullptr;
    }
    bool has_date = false;
    format.pattern = translate_pattern(pattern, &has_date);
    if (!has_date) format.date = std::string(date) + " ";
    size_t last = format.pattern.rfind('%');
    std::string tail = last == std::string::npos ? "" : format.pattern.substr(last);
    if (tail == "%z" || tail == "%Z" || tail == "%Ez") format.before_zone = format.pattern.substr(0, last);
    return new time_format(std::move(format));
}

void time_format_free(time_format *format) {
    delete format;
}

bool time_format_parse(const time_format *format, slice text, moment *m) {
    int64_t millis;
    if (format->pattern == "%Q") {
        if (!integer_parse(text, &millis)) return false;
        *m = moment_from_ticks(millis, 1000);
        return true;
    }
    if (memchr(text.data, '\0', text.size) != nullptr) return false;
    std::string input = format->date + std::string(text.data, text.size);
    std::string lead = format->date.empty() ? "" : "%Y-%m-%d ";
    if (format->before_zone.empty()) {
        // cctz would pass over a zone name in mid-text, and so misplace the instant.
        if (format->pattern.find("%Z") == std::string::npos)
            return parse_in(lead + format->pattern, input, format->zone, m);
        return false;
    }
    size_t start = input.find_last_of(' ') + 1;
    if (input.find('/', start) == std::string::npos) start = input.find_last_of("0123456789 ") + 1;
    if (start == input.size()) start = input.find_last_of("+-");
    cctz::time_zone zone;
    return start != std::string::npos && find_zone(input.substr(start), &zone) &&
           parse_in(lead + format->before_zone, input.substr(0, start), zone, m);
}

void time_format_write(const time_format *format, moment m, buffer *out) {
    std::string text = cctz::detail::format(format->pattern, instant_of(m),
                                            nano_time(m.nanos % NANOS_PER_SECOND), format->zone);
    buffer_append(out, text.data(), text.size());
}

moment time_format_to_local(const time_format *format, moment instant) {
    return moment{instant.seconds + format->zone.lookup(instant_of(instant)).offset, instant.nanos, 0};
}

moment time_format_from_local(const time_format *format, moment local) {
    int64_t seconds =
        cctz::convert(cctz::civil_second() + local.seconds, format->zone).time_since_epoch().count();
    return moment{seconds, local.nanos, static_cast<int32_t>(local.seconds - seconds)};
}
