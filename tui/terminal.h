// Takes over the terminal, and gives it back on every exit, signal and suspend.
#pragma once

#include "util/error.h"

#include <stdbool.h>

// Keys without a character of their own lie above every character.
#define TERMINAL_KEY(code) (0x200000 + (code))

#define TERMINAL_RESIZED 0

enum terminal_signal {
	TERMINAL_QUIET,
	TERMINAL_INTERRUPT, // Ctrl-C
	TERMINAL_TERMINATE,
};

bool terminal_is_usable(void);
struct error *terminal_init(void);
void terminal_deinit(void);

// A character or a TERMINAL_KEY(); -1 if none is waiting. Enter is '\n'.
int terminal_read_key(void);
// What has been signalled since the last call.
enum terminal_signal terminal_take_signal(void);
