// The files of a capture's folder. Only the owner can read them: they hold the user's weights.
#pragma once

#include "model/files.h"
#include "util/buffer.h"
#include "util/error.h"

#include <stdbool.h>
#include <stdio.h>

#define FOLDER_JOURNAL "journal.jsonl"
#define FOLDER_JOURNAL_DRAFT FOLDER_JOURNAL ".new"
#define FOLDER_REPORT "report.json"
#define FOLDER_REPORT_DRAFT FOLDER_REPORT ".new"
// The capture of a child process, by its number.
#define FOLDER_PROCESS "process-%lld"
// How every journal begins, and so how a capture is told from any other folder.
#define FOLDER_MARK "{\"run\":{\"diverge\":"

// Both fail with errno set. The first also makes the parents.
bool folder_make(const char *path);
bool folder_is_empty(const char *path, bool *ret);
// For the folder of a rank or of a child process.
struct error *folder_refuse_link(const char *path);
// NULL, with errno set, on failure. No link is followed.
FILE *folder_create_file(int folder, const char *name);
// Opens a regular file by the path that a report gives it. The path cannot leave the capture, and
// no link is followed.
struct error *folder_open_inside(const char *capture, const char *path, int *fd_ret);
struct error *folder_read_inside(const char *capture, const char *path, struct buffer *ret);
// Reads a regular file that is not a link. Fails with errno set, to EFBIG above 512 MiB.
bool folder_read_file(int folder, const char *name, struct buffer *ret);
// The same, from where an open file has got to.
bool folder_read_all(int fd, struct buffer *ret);
// That failure, in words.
struct error *folder_read_error(const char *capture, const char *path);
