// The captures of one distributed run: a folder with a capture for each rank.
#pragma once

#include "model/report.h"

// The caller frees it.
char *ranks_folder(const char *set, int64_t rank);
// Fails if `set` is a capture itself.
struct error *ranks_check(const char *set);
// Notes, beside a rank's folder, whether that still holds the capture of an earlier run.
void ranks_note_earlier(const char *folder, bool earlier);
// Waits a while for the other ranks' runs to end. A launcher kills them when one exits with a
// failure.
void ranks_wait(const char *set, int64_t n_ranks);

// As children_load_report(), and gives the folder of the script's capture. For a set, that is the
// first rank's to have the gravest verdict, and the report gains a list of all the ranks.
struct error *ranks_load_report(const char *path, int64_t process, struct report **ret,
				char **folder_ret);
// Only the folder.
struct error *ranks_choose(const char *path, char **ret);
