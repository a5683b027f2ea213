// The files of a capture's folder. Only the owner can read them: they hold the user's weights.
#pragma once

#include "util/buffer.h"
#include "util/error.h"

#include <stdbool.h>
#include <stdio.h>

#define FOLDER_JOURNAL "journal.jsonl"
#define FOLDER_REPORT "report.json"
// How every journal begins, and so how a capture is told from any other folder.
#define FOLDER_MARK "{\"run\":{\"diverge\":"

// Both fail with errno set. The first also makes the parents.
bool folder_make(const char *path);
bool folder_is_empty(const char *path, bool *ret);
// Fails unless `path` is absent, an empty folder or an earlier capture. Changes nothing.
struct error *folder_check(const char *path);
// Makes the folder, locks it against other runs, begins its journal, and removes an earlier
// capture's files.
struct error *folder_claim(const char *path, const char *first_line, int *fd_ret,
			   FILE **journal_ret);
// NULL, with errno set, on failure. No link is followed.
FILE *folder_create_file(int folder, const char *name);
// Opens a regular file by the path that a report gives it. The path cannot leave the capture, and
// no link is followed.
struct error *folder_open_inside(const char *capture, const char *path, int *fd_ret);
struct error *folder_read_inside(const char *capture, const char *path, struct buffer *ret);
// Reads a regular file that is not a link. Fails with errno set, to EFBIG above 512 MiB.
bool folder_read_file(int folder, const char *name, struct buffer *ret);
// That failure, in words.
struct error *folder_read_error(const char *capture, const char *path);
// Whether a path from a report has the form of one inside a capture.
bool folder_is_place(const char *path);
