/* Lines of the Prometheus text format. A failed write stays in the stream's error flag. */
#include "metrics/exposition.h"

#include <inttypes.h>
#include <string.h>

#define REPLACEMENT "\xEF\xBF\xBD"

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

struct character {
    const char *bytes;
    size_t length;
};

/* Prometheus rejects a whole scrape for one malformed byte, so each becomes U+FFFD. */
static struct character take_character(const char **text)
{
    struct character next = {*text, character_length((const unsigned char *)*text)};
    *text += next.length ? next.length : 1;
    return next.length ? next : (struct character){REPLACEMENT, sizeof REPLACEMENT - 1};
}

bool exposition_same_label(const char *first, const char *second)
{
    while (*first && *second) {
        struct character a = take_character(&first);
        struct character b = take_character(&second);
        if (a.length != b.length || memcmp(a.bytes, b.bytes, a.length) != 0)
            return false;
    }
    return !*first && !*second;
}

static void write_label(FILE *stream, char before, struct metric_label label)
{
    if (!label.name)
        return;
    (void)fprintf(stream, "%c%s=\"", before, label.name);
    while (*label.value) {
        struct character next = take_character(&label.value);
        if (strchr("\\\"\n", *next.bytes))
            (void)fprintf(stream, "\\%c", *next.bytes == '\n' ? 'n' : *next.bytes);
        else
            (void)fwrite(next.bytes, 1, next.length, stream);
    }
    (void)fputc('"', stream);
}

static void write_sample(struct exposition *out, const char *suffix, struct metric_label label,
                         struct number number)
{
    (void)fprintf(out->stream, "%s%s%s", out->prefix, out->family, suffix);
    write_label(out->stream, '{', out->owner);
    write_label(out->stream, ',', out->part);
    write_label(out->stream, ',', label);
    (void)fprintf(out->stream, "} %s\n", number.text);
}

void exposition_family(struct exposition *out, const char *name, const char *type, const char *help)
{
    out->family = name;
    out->part = NO_LABEL;
    (void)fprintf(out->stream, "# HELP %s%s %s\n", out->prefix, name, help);
    (void)fprintf(out->stream, "# TYPE %s%s %s\n", out->prefix, name, type);
}

void exposition_sample(struct exposition *out, struct metric_label label, uint64_t count)
{
    write_sample(out, "", label, format_count(count));
}

void exposition_summary(struct exposition *out, uint64_t count, lnw_ns sum)
{
    write_sample(out, "_sum", NO_LABEL, format_seconds(sum));
    write_sample(out, "_count", NO_LABEL, format_count(count));
}

void exposition_histogram(struct exposition *out, struct histogram histogram)
{
    uint64_t count = 0;
    for (unsigned bucket = 0; bucket < histogram.buckets; bucket++) {
        struct number bound = format_seconds(histogram.first_bound << bucket * histogram.shift);
        const char *at_most = bucket + 1 < histogram.buckets ? bound.text : "+Inf";
        count += histogram.counts[bucket];
        write_sample(out, "_bucket", (struct metric_label){"le", at_most}, format_count(count));
    }
    exposition_summary(out, count, histogram.sum);
}

static struct number format_field(const struct field *field, const void *stats)
{
    const void *value = (const char *)stats + field->offset;
    if (field->is_duration)
        return format_seconds(*(const lnw_ns *)value);
    return format_count(field->size == sizeof(unsigned) ? *(const unsigned *)value
                                                        : *(const uint64_t *)value);
}

void exposition_fields(struct exposition *out, const struct field *fields, struct owners owners)
{
    for (const struct field *field = fields; field->size; field++) {
        if (field->name)
            exposition_family(out, field->name, field->type, field->help);
        for (size_t i = 0; i < owners.count; i++) {
            const struct owner *owner = owner_at(owners, i);
            out->owner.value = owner->name;
            write_sample(out, "", field->label, format_field(field, owner));
        }
    }
}

bool owners_are_distinct(struct owners owners)
{
    for (size_t i = 0; i < owners.count; i++)
        for (size_t j = 0; j < i; j++)
            if (exposition_same_label(owner_at(owners, i)->name, owner_at(owners, j)->name))
                return false;
    return true;
}

lnw_status exposition_finish(FILE *stream)
{
    return fflush(stream) != 0 || ferror(stream) ? LNW_EIO : LNW_OK;
}
