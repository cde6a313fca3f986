/* Lines of the Prometheus text format. A failed write stays in the stream's error flag. */
#include "metrics/exposition.h"

#include <inttypes.h>
#include <string.h>

/* What tells one series of a metric from the others. All zero is the only one. */
struct series {
    const char *suffix; /* of the name */
    const char *label, *value;
};

struct number {
    char text[32];
};

static struct number format_count(uint64_t count)
{
    struct number number;
    (void)snprintf(number.text, sizeof number.text, "%" PRIu64, count);
    return number;
}

/* `duration` is not negative. */
static struct number format_seconds(lnw_ns duration)
{
    struct number number;
    (void)snprintf(number.text, sizeof number.text, "%" PRId64 ".%09" PRId64, duration / LNW_SEC(1),
                   duration % LNW_SEC(1));
    return number;
}

/* The length of the UTF-8 character that `text` starts with, or 0 if it is malformed. */
static size_t character_length(const unsigned char *text)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xC0 || text[0] >= 0xF8)
        return 0;
    size_t length = 2U + (text[0] >= 0xE0) + (text[0] >= 0xF0);
    uint32_t code = text[0] & 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3FU);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= least[length] && code <= 0x10FFFF && !surrogate ? length : 0;
}

/* Prometheus rejects a whole scrape for one malformed byte, so each becomes U+FFFD. */
static void write_label(FILE *stream, const char *label, const char *value)
{
    (void)fprintf(stream, "%s=\"", label);
    while (*value) {
        size_t length = character_length((const unsigned char *)value);
        if (!length)
            (void)fputs("\xEF\xBF\xBD", stream);
        else if (strchr("\\\"\n", *value))
            (void)fprintf(stream, "\\%c", *value == '\n' ? 'n' : *value);
        else
            (void)fwrite(value, 1, length, stream);
        value += length ? length : 1;
    }
    (void)fputc('"', stream);
}

static void write_sample(struct exposition *out, struct series series, struct number number)
{
    (void)fprintf(out->stream, "%s%s%s{", out->prefix, out->family,
                  series.suffix ? series.suffix : "");
    write_label(out->stream, out->label, out->owner);
    if (series.label) {
        (void)fputc(',', out->stream);
        write_label(out->stream, series.label, series.value);
    }
    (void)fprintf(out->stream, "} %s\n", number.text);
}

void exposition_family(struct exposition *out, const char *name, const char *type, const char *help)
{
    out->family = name;
    (void)fprintf(out->stream, "# HELP %s%s %s\n", out->prefix, name, help);
    (void)fprintf(out->stream, "# TYPE %s%s %s\n", out->prefix, name, type);
}

void exposition_sample(struct exposition *out, const char *label, const char *value, uint64_t count)
{
    write_sample(out, (struct series){.label = label, .value = value}, format_count(count));
}

void exposition_gauge(struct exposition *out, const char *name, const char *help, uint64_t value)
{
    exposition_family(out, name, "gauge", help);
    write_sample(out, (struct series){0}, format_count(value));
}

void exposition_counter(struct exposition *out, const char *name, const char *help, uint64_t value)
{
    exposition_family(out, name, "counter", help);
    write_sample(out, (struct series){0}, format_count(value));
}

void exposition_duration(struct exposition *out, const char *name, const char *help, lnw_ns value)
{
    exposition_family(out, name, "gauge", help);
    write_sample(out, (struct series){0}, format_seconds(value));
}

static void write_totals(struct exposition *out, uint64_t count, lnw_ns sum)
{
    write_sample(out, (struct series){.suffix = "_sum"}, format_seconds(sum));
    write_sample(out, (struct series){.suffix = "_count"}, format_count(count));
}

void exposition_summary(struct exposition *out, const char *name, const char *help, uint64_t count,
                        lnw_ns sum)
{
    exposition_family(out, name, "summary", help);
    write_totals(out, count, sum);
}

void exposition_histogram(struct exposition *out, const char *name, const char *help,
                          const struct histogram *histogram)
{
    exposition_family(out, name, "histogram", help);
    uint64_t count = 0;
    for (unsigned bucket = 0; bucket < histogram->buckets; bucket++) {
        struct number bound = format_seconds(histogram->first_bound << bucket);
        const char *at_most = bucket + 1 < histogram->buckets ? bound.text : "+Inf";
        count += histogram->counts[bucket];
        write_sample(out, (struct series){"_bucket", "le", at_most}, format_count(count));
    }
    write_totals(out, count, histogram->sum);
}

lnw_status exposition_finish(struct exposition *out)
{
    return fflush(out->stream) != 0 || ferror(out->stream) ? LNW_EIO : LNW_OK;
}
