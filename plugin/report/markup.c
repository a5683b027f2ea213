#include "report/markup.h"

#include "util/text.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

// An underscore inside a word marks nothing. On GitHub, an address becomes a link, and "@name" and
// "#1" notify people, whatever is escaped; an invisible character between keeps them text.
void markup_text(FILE *out, const char *raw)
{
	auto_free char *text = text_printable(raw);
	const char *start = text + strspn(text, " ");
	const char *first = start + strspn(start, "0123456789");
	for (const char *at = start; *at; at++) {
		bool inside = at > start && isalnum((unsigned char)at[-1]) &&
			      isalnum((unsigned char)at[1]);
		bool starts_block = at == first && strchr(at == start ? "-+=" : ".)", *at) &&
				    !isdigit((unsigned char)at[1]);
		if (strchr("\\`*[]<>|~&$#!", *at) || (*at == '_' && !inside) || starts_block)
			fputc('\\', out);
		fputc(*at, out);
		if (*at == '@' || *at == '#' || strncmp(at, "://", 3) == 0 ||
		    strncasecmp(at, "ww.", 3) == 0)
			fputs("&#8203;", out);
	}
}

void markup_line(FILE *out, const char *markup, const char *text)
{
	fputs(markup, out);
	markup_text(out, text);
	fputc('\n', out);
}

// The fence is longer than any run of backticks inside it.
void markup_code(FILE *out, const char *language, const char *code)
{
	size_t longest = 2;
	for (const char *at = code; (at = strchr(at, '`')); at += strspn(at, "`"))
		longest = MAX(longest, strspn(at, "`"));
	auto_free char *fence = memset(xcalloc(longest + 2, 1), '`', longest + 1);
	fprintf(out, "\n%s%s\n", fence, language);
	struct lines lines;
	lines_init(&lines, code);
	for (size_t i = 0; i < lines.count; i++) {
		auto_free char *line = text_printable(lines.items[i]);
		fprintf(out, "%s\n", line);
	}
	lines_deinit(&lines);
	fprintf(out, "%s\n", fence);
}
