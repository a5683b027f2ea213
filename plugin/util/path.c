#include "util/path.h"

#include "util/buffer.h"
#include "util/text.h"

#include <glob.h>
#include <string.h>

struct numbers path_bytes(const char *path, struct arena *arena)
{
	struct numbers bytes;
	arena_list(arena, bytes, strlen(path));
	for (const char *at = path; *at; at++)
		bytes.items[bytes.count++] = (unsigned char)*at;
	return bytes;
}

static char *path_pattern(const char *text)
{
	struct buffer pattern = { 0 };
	while (*text) {
		if (strncmp(text, TEXT_REPLACEMENT, strlen(TEXT_REPLACEMENT)) == 0) {
			buffer_append(&pattern, "*", 1);
			text += strlen(TEXT_REPLACEMENT);
			continue;
		}
		if (strchr("*?[\\", *text))
			buffer_append(&pattern, "\\", 1);
		buffer_append(&pattern, text++, 1);
	}
	return buffer_take(&pattern);
}

char *path_find(const char *text)
{
	if (!strstr(text, TEXT_REPLACEMENT))
		return realpath(text, NULL);
	auto_free char *pattern = path_pattern(text);
	glob_t candidates = { 0 };
	bool any = glob(pattern, GLOB_NOSORT, NULL, &candidates) == 0;
	const char *found = NULL;
	size_t count = 0;
	for (size_t i = 0; any && i < candidates.gl_pathc; i++) {
		auto_free char *valid = text_valid(candidates.gl_pathv[i]);
		if (strcmp(valid, text) == 0) {
			found = candidates.gl_pathv[i];
			count++;
		}
	}
	char *real = count == 1 ? realpath(found, NULL) : NULL;
	globfree(&candidates);
	return real;
}

bool path_is_in_library(const char *path)
{
	return strstr(path, "site-packages/") || strstr(path, "dist-packages/") ||
	       strstr(path, "lib/python3") || strstr(path, "lib64/python3");
}
